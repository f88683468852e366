"""Logging and progress, with no note text."""
