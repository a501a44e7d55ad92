"""Re-identification backends: each turns boxes into descriptors."""
