"""The score in each segment that the user names, such as each region, and which segments are clearly behind."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from trynext.analyses.finding import Finding
from trynext.data.frames import Features, as_frame, column_names, row_count
from trynext.display.blocks import Block, Section, Table
from trynext.display.charts import Bars, Chart
from trynext.display.words import count, listing, number
from trynext.errors import InputError, did_you_mean
from trynext.keywords import keyword
from trynext.problem.dataset import MIN_ROWS
from trynext.problem.metrics.scoring import default_scoring, metric_for
from trynext.problem.predicted_rows import PredictedRows
from trynext.problem.stats.estimate import LEVEL
from trynext.problem.target import check_aligned

# Numbers and dates with more values than this are cut into quartiles.
MOST_NUMBERS = 12
# Beyond this many categories, the rarest are pooled.
MOST_SEGMENTS = 100
# The chance that any segment is marked as behind when none is.
FALSE_ALARMS = 0.05
# A segment is behind only if its error is this much larger than the others', as a share of theirs.
MATERIAL = 0.1
_COLUMNS = ["column", "value", "rows", "score", "low", "high", "others", "behind"]
_SHOWN = 20


def segment_columns(X: Features, by: Any, rows: int) -> pd.DataFrame:
    """The columns that `by` names in `X`, or else `by` itself if it is a series or a frame. There are `rows` rows."""
    if isinstance(by, pd.Series | pd.DataFrame):
        if row_count(by) != rows:
            raise InputError(f"y has {rows:,} rows, but by has {row_count(by):,}. Give one value for each row.")
        check_aligned(X, by, "by")
        return as_frame(by)
    names = [] if by is None else [by] if isinstance(by, str | int) else list(dict.fromkeys(by))
    known = column_names(X) if names and X is not None else []
    for name in names:
        if name not in known:
            hint = did_you_mean(name, known) if known else "Give X, or give the values as a pandas Series."
            raise InputError(f'X has no column "{name}" for {keyword("by")}. {hint}')
    return as_frame(X)[names] if names else pd.DataFrame()


def score_segments(predicted: PredictedRows | None, columns: pd.DataFrame) -> pd.DataFrame:
    """A row for each value of each column, worst first. `others` is the mean score of that column's other segments."""
    if predicted is None or columns.empty:
        return pd.DataFrame(columns=_COLUMNS)
    if (data := predicted.data).metric.needs == "estimator":
        predicted = replace(predicted, data=replace(data, metric=metric_for(default_scoring(data.target), data.target)))
    tables = [_scored(predicted, name, column.take(predicted.positions)) for name, column in columns.items()]
    table = pd.concat(tables, ignore_index=True)
    # Bonferroni's correction, for every segment that was tested.
    table["behind"] = table["z"] > -ndtri(FALSE_ALARMS / max(1, table["z"].count()))
    table.attrs["scoring"], table.attrs["sign"] = predicted.data.metric.plain_label, predicted.data.metric.shown(1.0)
    return table[_COLUMNS]


def _segments(column: pd.Series) -> Iterator[tuple[Any, np.ndarray]]:
    """Each segment's name, and its rows."""
    if column.dtype.kind in "iufM" and column.nunique() > MOST_NUMBERS:
        quartiles = pd.qcut(column.rank(method="min"), 4, labels=False, duplicates="drop")
        ends = column.groupby(quartiles.to_numpy()).agg(["min", "max"]).map(_shown)
        column = quartiles.map(ends["min"] + " to " + ends["max"])
    codes, levels = pd.factorize(column)
    sizes = np.bincount(codes[codes >= 0], minlength=len(levels))
    rare = np.argsort(-sizes, kind="stable")[MOST_SEGMENTS:]
    names = [*levels, f"({len(rare):,} rarer values)", "(missing)"]
    codes[np.isin(codes, rare)] = len(levels)
    return ((names[code], rows) for code, rows in pd.Series(codes).groupby(codes).indices.items())


def _shown(value: Any) -> str:
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else f"{value:.6g}"


def _scored(predicted: PredictedRows, name: Any, column: pd.Series) -> pd.DataFrame:
    rows, best = [], predicted.data.metric.best
    for value, inside in _segments(column):
        part = predicted.at(inside)
        score = part.score
        assert score is not None
        low, high, error = score.low, score.high, part.measurement.error
        # The noise that so few rows would have if the segment were like the rest. Its own can be zero by chance.
        usual = predicted.measurement.error * (len(predicted.rows) / len(inside)) ** 0.5
        if len(inside) < MIN_ROWS:
            low = high = np.nan
        elif np.isclose(low, high):
            half = usual * ndtri((1 + LEVEL) / 2)
            low, high = low - half, high + half if best is None else min(high + half, best)
        worse = predicted.data.task == "classification" or part.mean(part.errors) > predicted.mean(predicted.errors)
        rows.append((name, value, len(inside), score.value, low, high, max(error, usual), worse))
    table = pd.DataFrame(rows, columns=[*_COLUMNS[:6], "error", "worse"])
    table["value"] = pd.Series([row[1] for row in rows], dtype=object)
    sizes = table["rows"].where(table["score"].notna(), 0)
    elsewhere = (sizes.sum() - sizes).replace(0, np.nan)
    totals, variances = sizes * table["score"], (sizes * table["error"]) ** 2
    table["others"] = (totals.sum() - totals) / elsewhere
    lag = table["others"] - table["score"]
    noise = (table["error"] ** 2 + (variances.sum() - variances) / elsewhere**2) ** 0.5
    # R² is low wherever the target hardly varies, so a segment must have the larger errors too.
    material = table["worse"] & (lag >= MATERIAL * ((best or 0) - table["others"]).abs())
    table["z"] = (lag / noise).where(material, 0).where(table["low"].notna())
    return table.sort_values("score", kind="stable")


def _as_shown(segments: pd.DataFrame) -> pd.DataFrame:
    """With a loss as a positive number."""
    if segments.attrs.get("sign", 1) > 0:
        return segments
    return segments.assign(
        score=-segments["score"], others=-segments["others"], low=-segments["high"], high=-segments["low"]
    )


def weak_segments(segments: pd.DataFrame) -> list[Finding]:
    behind = _as_shown(segments)[segments["behind"].astype(bool)]
    if behind.empty:
        return []
    where = listing(
        f"{each.column} is {each.value} ({number(each.score)} on {count(each.rows, 'row')}, "
        f"against {number(each.others)} elsewhere)"
        for each in behind.itertuples()
    )
    return [Finding("weak_segment", f"The score is clearly behind where {where}.", behind["column"].unique().tolist())]


def segment_sections(segments: pd.DataFrame) -> list[Block]:
    if segments.empty:
        return []
    sections: list[Block] = []
    scoring = segments.attrs["scoring"]
    for name, table in _as_shown(segments).groupby("column", sort=False):
        table = table.assign(value=table["value"].map(str), behind=np.where(table["behind"], "clearly behind", ""))
        caption = f"The {scoring} of each segment with its 90% interval, worst first."
        if table["low"].isna().any():
            caption += " A blank means too few rows, or only one class."
        shown = table.drop(columns=["column", "others"]).rename(columns={"value": "segment", "behind": ""})
        blocks: list[Block] = [Table(shown, caption, {"rows": ","}, _SHOWN)]
        if len(drawn := table.dropna(subset="low").head(_SHOWN)):
            bars = Bars(drawn["value"].tolist(), drawn["score"], drawn["low"], drawn["high"])
            blocks.append(Chart(f"Score by {name}", "Whiskers are 90% intervals.", [bars], x_label=scoring))
        sections.append(Section(f"By {name}", blocks))
    return sections
