"""Detectors' outputs, turned into `Detections`."""
