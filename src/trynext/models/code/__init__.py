"""Writes an estimator as a short Python module."""

from trynext.models.code.module import Load, module_for

__all__ = ["Load", "module_for"]
