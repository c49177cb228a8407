"""Tries remedies by successive halving, and blends the best. `diagnose` and `improve` share it."""
