"""A spam filter, from raw mail files to a threshold under a cap on false positives."""
