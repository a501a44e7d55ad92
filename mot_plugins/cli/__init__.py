"""The command line. Heavy libraries are imported only once a command runs."""
