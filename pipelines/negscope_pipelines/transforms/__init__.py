"""The Beam transforms and their DoFns."""
