"""Says who each tracklet is."""
