"""Numerical methods on plain arrays: running moments, ridge, logistic regression and kernel ridge regression."""
