"""Intervals, resampling, and the correction for selection bias."""
