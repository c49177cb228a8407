"""Conformal intervals around the predictions of a quantity."""
