"""Annotated text for people to look at: in a terminal, a notebook or a report."""
