"""Fitted terms as a function in plain pandas, for a person to read or to use without trynext."""

from collections.abc import Callable
from itertools import product
from typing import Any

from sklearn.base import clone

from trynext.codegen.syntax import INDENT, Expression, Group, call, flat, joined, laid_out, mapping, quoted
from trynext.introspection.links import link_of
from trynext.models.terms import Terms
from trynext.models.terms.formulas import (
    DATE_PARTS,
    Aggregate,
    Arithmetic,
    Grouping,
    Levels,
    PiecewiseLinear,
    Product,
    Quantity,
    Ramp,
)
from trynext.pipelines.parts import Estimator, parts
from trynext.problem.problem import Problem

_OPENING = '''def terms(X):
    """The terms that `Terms` finds in all of your rows, written out.

    `model` does not call this: it searches again in the rows that it is fitted on, as
    it did in each fold. These numbers have seen your rows, so score them on new ones.
    """
    import numpy as np
    import pandas as pd'''
_HELPERS = {
    "curve": """    def curve(x, knots, values):
        return np.where(np.isfinite(x), np.interp(x, knots, values), 0)""",
    "ramp": """    def ramp(x, low, high, center):
        return np.where(np.isfinite(x), np.clip(x, low, high) - center, 0)""",
    "band": """    def band(x, edges):
        return np.where(np.isfinite(x), np.digitize(x, edges), -1)""",
    "label": """    def label(x):
        return x.astype("string").fillna("").str.strip()""",
    "lookup": """    def lookup(keys, table, other=0.0):
        cells = zip(*keys) if len(keys) > 1 else keys[0]
        return np.array([table.get(cell, other) for cell in cells])""",
}


def with_terms_written_out(write: Callable[..., str], problem: Problem, estimator: Estimator, *, title: str) -> str:
    """The module that `write` gives for an estimator with `Terms`, and after it the terms of the problem's rows."""
    terms = next(part for part in parts(estimator) if isinstance(part, Terms))
    code = write(estimator, title=title)
    if terms.link == "identity" and link_of(estimator) == "log":
        # Inside that wrapper the search sees another target, and would find other terms.
        return code
    return f"{code}\n\n{function_for(clone(terms).fit(problem.X, problem.target.values))}"


def function_for(terms: Terms) -> str:
    writer = _TermWriter()
    statements = [
        _assigned(f"new[{quoted(name)}] = ", writer.factors(term))
        for name, term in zip(terms.names(), terms.terms_, strict=True)
    ]
    start = [
        joined("numbers = ", _list(writer.numbers)),
        "X = pd.DataFrame(X).astype(dict.fromkeys(numbers, float))",
        "new = pd.DataFrame(index=X.index)",
    ]
    body = "\n".join([*(laid_out(each, INDENT) for each in start), *statements, f"{INDENT}return new"])
    return "\n\n".join([_OPENING, *(text for name, text in _HELPERS.items() if name in writer.used), body]) + "\n"


def _assigned(target: str, factors: list[Expression]) -> str:
    if len(factors) == 1:
        return laid_out(joined(target, factors[0]), INDENT)
    lines = [laid_out(joined("* " if at else "", each), 2 * INDENT) for at, each in enumerate(factors)]
    return "\n".join([f"{INDENT}{target}(", *lines, f"{INDENT})"])


def _list(items: Any) -> Group:
    return Group("[", tuple(items), "]")


def _cells(column: Any) -> str:
    return f"X[{quoted(column) if isinstance(column, str) else repr(column)}]"


class _TermWriter:
    """`used` has the helper functions that the code calls, and `numbers` the columns that it reads as numbers."""

    def __init__(self) -> None:
        self.used: set[str] = set()
        self.numbers: dict[str, None] = {}

    def helper(self, name: str, *arguments: Expression) -> Group:
        self.used.add(name)
        return call(name, *arguments)

    def factors(self, term: PiecewiseLinear | Product) -> list[Expression]:
        values = list(map(repr, term.values or ()))
        if isinstance(term, PiecewiseLinear):
            return [self.helper("curve", self.quantity(term.of), _list(map(repr, term.knots)), _list(values))]
        last = self.table(term.groups, values) if term.groups else values[0]
        return [*map(self.ramp, term.ramps), last]

    def ramp(self, ramp: Ramp) -> Expression:
        return self.helper("ramp", self.quantity(ramp.of), *map(repr, (ramp.low, ramp.high, ramp.center)))

    def table(self, groups: list[Grouping], values: list[str], *other: str) -> Expression:
        keys = [
            self.helper("label", _cells(each.column))
            if isinstance(each, Levels)
            else self.helper("band", self.quantity(each.of), _list(map(repr, each.edges)))
            for each in groups
        ]
        labels = [
            map(quoted, each.labels)
            if isinstance(each, Levels)
            else [*map(str, range(len(each.edges) + 1)), *["-1"] * each.has_missing]
            for each in groups
        ]
        cells = (cell[0] if len(cell) == 1 else f"({', '.join(cell)})" for cell in product(*labels))
        filled = ((cell, value) for cell, value in zip(cells, values, strict=True) if other or float(value))
        return self.helper("lookup", _list(keys), mapping(filled), *other)

    def quantity(self, quantity: Quantity) -> Expression:
        if isinstance(quantity, Arithmetic) and isinstance(quantity.right, Aggregate):
            return joined(f"{flat(self.quantity(quantity.left))} {quantity.operator} ", self.quantity(quantity.right))
        if isinstance(quantity, Arithmetic):
            return quantity.spelled(lambda part: flat(self.quantity(part)))
        if isinstance(quantity, Aggregate):
            return self.table(
                [quantity.by], [repr(each).replace("nan", "np.nan") for each in quantity.values], "np.nan"
            )
        cells = _cells(quantity.column)
        if quantity.is_duration:
            return f'(pd.to_timedelta({cells}.astype("string")) / pd.Timedelta(days=1))'
        if quantity.part is None:
            self.numbers[cells[2:-1]] = None
            return cells
        day_first = ", dayfirst=True" * (quantity.order == "dmy")
        times = f"pd.to_datetime({cells}{day_first}).dt"
        return f"{times}.{DATE_PARTS[quantity.part]}" + f" + ({times}.day_of_year - 1) / 366" * (
            quantity.part == "year"
        )
