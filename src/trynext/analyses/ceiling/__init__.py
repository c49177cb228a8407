"""Ceiling analysis: which stage of a pipeline is worth working on."""
