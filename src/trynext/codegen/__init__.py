"""Writes an estimator as a short Python module."""

from trynext.codegen.module import Load, module_for

__all__ = ["Load", "module_for"]
