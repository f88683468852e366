"""Term lists and terminology files, and matching them in text."""
