"""The status of each mention, and a site's rules."""
