"""Pages and tables that show results to people."""
