"""Runs trackers over a folder of videos with ground truth, for the `benchmark` command."""
