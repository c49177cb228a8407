"""Reads the text in a photograph in four stages: detect, split, classify and spell."""
