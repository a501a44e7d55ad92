"""Links detections into tracklets within a shot."""
