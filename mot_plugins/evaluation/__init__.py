"""Ground-truth readers and metrics."""
