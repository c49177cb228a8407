"""A column's effect as a chart, and as a sentence."""

from typing import Any

import pandas as pd

from trynext.analyses.explain.reasons import shown_value
from trynext.display.charts import Bars, Chart, Heatmap, Line, Mark, Rule
from trynext.display.words import listing, number

_CLASSES_SHOWN = 5
# A sentence names a word only if it has this share of the largest effect.
_NAMED_SHARE = 0.25


def _by_class(effect: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The lines of the classes that the column moves most, most first. With one class or none, its name is empty."""
    if "class" not in effect or effect["class"].nunique() == 1:
        return {"": effect}
    parts = {str(label): part for label, part in effect.groupby("class", sort=False)}
    moved = {label: part.iloc[:, -1].max() - part.iloc[:, -1].min() for label, part in parts.items()}
    return {label: parts[label] for label in sorted(parts, key=lambda label: -moved[label])[:_CLASSES_SHOWN]}


def effect_chart(name: Any, effect: pd.DataFrame, what: str) -> Chart:
    parts, title, of_words = _by_class(effect), f"Effect of {name}", "change" in effect
    first = next(iter(parts.values()))
    caption = f"The mean {what} when every row is given this value, and keeps its other cells."
    if of_words:
        caption = f"What a word adds to the {what} of the texts that have it, found by deleting it."
    caption += " These are the classes that it moves most." if len(first) * len(parts) < len(effect) else ""
    if effect["value"].dtype.kind in "fM" and first["value"].count() > 2:
        marks: list[Mark] = []
        for label, part in parts.items():
            gap = part["value"].isna()
            marks.append(Line(part["value"][~gap], part["prediction"][~gap], label))
            marks += [Rule("if missing", y=each) for each in part["prediction"][gap] if len(parts) == 1]
        return Chart(title, caption, marks, str(name), what)
    if len(parts) > 1:
        values = [part.iloc[:, -1].tolist() for part in parts.values()]
        return Chart(title, caption, [Heatmap(list(zip(*values, strict=True)), _labels(first), list(parts))], "class")
    first = first.sort_values(first.columns[-1], ascending=False)
    return Chart(title, caption, [Bars(_labels(first), first.iloc[:, -1])], f"change in {what}" if of_words else what)


def _labels(effect: pd.DataFrame) -> list[str]:
    return [shown_value(value) for value in effect["value"]]


def effect_in_words(name: Any, effect: pd.DataFrame, what: str) -> str:
    label, part = next(iter(_by_class(effect).items()))
    what += f' of "{label}"' if label else ""
    if "change" in effect:
        least = _NAMED_SHARE * part["change"].abs().max()
        sides = {"rises": part[part["change"] > least], "falls": part[part["change"] < -least]}
        ranked = {way: each.sort_values("change", key=abs, ascending=False)["value"] for way, each in sides.items()}
        ways = [f"{way} with {listing(f'“{word}”' for word in each[:3])}" for way, each in ranked.items() if len(each)]
        return f"{name}: the {what} {', and '.join(ways) or 'moves with no single common word'}."
    # The two extremes are read in the order of the column's values, so that a falling effect reads as a fall.
    ends = [part.iloc[at] for at in sorted((part["prediction"].argmin(), part["prediction"].argmax()))]
    first, last = (f"{number(end['prediction'])} at {shown_value(end['value'])}" for end in ends)
    return f"{name}: the {what} goes from {first} to {last}."
