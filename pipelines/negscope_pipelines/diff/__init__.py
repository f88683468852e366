"""Compare two output directories: the mentions and patients whose status changed."""
