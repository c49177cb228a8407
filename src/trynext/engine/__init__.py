"""Runs trials. The only place that fits a user's model."""
