"""Appearance features on a learned dictionary, and the single-object tracker. Arrays only."""
