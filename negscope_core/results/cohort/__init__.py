"""The roll-up: one answer for each patient, or other value of a field, and concept."""
