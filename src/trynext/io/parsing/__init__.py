"""Turns a file's cells into values, and says what was done to them."""
