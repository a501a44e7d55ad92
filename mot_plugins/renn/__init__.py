"""The long-term identity memory. Arrays only."""
