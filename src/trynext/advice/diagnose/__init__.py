"""`diagnose`: the verdict, the steps, and their report."""
