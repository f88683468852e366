"""The data and recipe of the status classifier of `clinical`."""
