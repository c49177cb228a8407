"""Neutral blocks, rendered to the terminal and to HTML. Knows no machine learning."""
