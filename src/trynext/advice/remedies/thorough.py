"""Remedies that take too long for a diagnosis, and are worth it when the model is to be used."""

from collections.abc import Iterator
from itertools import product

from trynext.advice.remedies.knobs import changed, climbable_knobs
from trynext.advice.remedy import Remedy
from trynext.advice.search import Search
from trynext.display.words import setting
from trynext.models.structure import core


def slower_rivals(search: Search) -> Iterator[Remedy]:
    yield from ()


def nearby_settings(search: Search) -> Iterator[Remedy]:
    """A finer grid over the two main knobs together, such as C and σ, around where they stand."""
    own, grid = core(search.model).get_params(), {}
    for knob in climbable_knobs(search)[:2]:
        value = own.get(knob.name)
        if isinstance(value, int) and all(isinstance(rung, int | None) for rung in knob.ladder) and value > 0:
            grid[knob.name] = sorted({max(min(value, 2), round(value / 1.5)), value, round(value * 1.5)})
        elif isinstance(value, int | float) and value > 0:
            grid[knob.name] = [float(setting(value / 3)), value, float(setting(value * 3))]
    for values in product(*grid.values()):
        if any(value != own[name] for name, value in zip(grid, values, strict=True)):
            yield changed(search, search.footing(), dict(zip(grid, values, strict=True)), topic="tuning")
