"""Applies a saved model to a file of any size."""
