"""A whole tracker, and the loop that feeds it."""
