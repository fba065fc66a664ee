"""The worker thread that owns the universe."""
