"""The named models, their parts, and what is known about each family's settings."""
