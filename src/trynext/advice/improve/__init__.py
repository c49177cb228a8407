"""`improve`: applies the best step again and again, and scores the result on held-out rows."""
