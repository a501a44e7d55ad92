"""The multi-object trackers: detections in, tracks out."""
