"""All that relies on Ultralytics' internals."""
