"""Each file format, read as batches of rows."""
