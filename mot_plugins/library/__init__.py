"""Many videos with one cast: their results, kept beside a memory file, and linked through it."""
