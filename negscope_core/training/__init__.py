"""Fitting, fine-tuning and calibrating models, and sampling text to label."""
