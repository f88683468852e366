"""Training, calibrating and adapting the fast system."""
