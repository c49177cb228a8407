"""Diagnoses a model from its predictions alone, without ever fitting it."""
