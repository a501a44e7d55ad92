"""Boxes, detections, frames, settings and errors: what every other package uses."""
