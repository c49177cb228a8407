"""The data, its folds and its score."""
