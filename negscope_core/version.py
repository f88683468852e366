"""The release number, which bundles and summaries record."""

__version__ = "0.2.0"
