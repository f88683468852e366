"""The experiments and tables of De Sitter and Daelemans (2003)."""
