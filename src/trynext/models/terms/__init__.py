"""A few readable features: `formulas` says what one can be, `candidates` lists them, and `selection` picks the best."""

from trynext.models.terms.transformer import Terms

__all__ = ["Terms"]
