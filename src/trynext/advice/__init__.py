"""Findings, remedies, and the diagnosis and build-and-fix loop made of them."""
