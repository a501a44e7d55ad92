"""Re-identification backends: each turns boxes into descriptors."""

from mot_plugins.reid.registry import create as create
