"""Frames of every kind, dates, and the one schema that says what each column is."""
