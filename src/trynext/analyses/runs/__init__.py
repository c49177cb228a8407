"""Lists and compares the runs in the experiment log."""
