"""The result of `explain`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from trynext.analyses.explain.charts import effect_chart, effect_in_words
from trynext.analyses.explain.contributions import BACKGROUND_ROWS
from trynext.analyses.explain.importance import MATERIAL
from trynext.analyses.explain.mixing import unit_of
from trynext.analyses.explain.overfitting import metric_of
from trynext.analyses.explain.reasons import in_words, reasons_for
from trynext.data.frames import Features, as_frame, column_names, row_count, stacked, take, with_columns
from trynext.display.blocks import Block, Items, Lead, Page, Section, Table, Text
from trynext.display.charts import Bars, Chart
from trynext.display.result import Result
from trynext.display.words import count, listing, number
from trynext.engine.run import required, run
from trynext.engine.trial import Trial
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.models.forecasting import forecasters
from trynext.pipelines.parts import Estimator, core
from trynext.problem.folds import Fold
from trynext.problem.problem import Problem
from trynext.problem.stats.estimate import Estimate

_SHOWN = 15
_NAMED = 5


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Result):
    """What a model relies on. Print it, or call `to_dict` or `save_html`.

    Attributes
    ----------
    importance : DataFrame
        For each `column`, the `loss` of score when it is shuffled, with its 90% interval from `low` to `high`,
        largest first. `group` names the columns that it was also shuffled with.
    groups : DataFrame
        The same for `columns` that hold much the same information, shuffled together.
    effects : dict
        For each leading column, a frame of the mean `prediction` when every row is given that `value`. For a text,
        `value` is a word, and `change` is what it adds to the prediction. A classifier's frames also have `class`.
    not_holding_up : DataFrame
        For a model that overfits, the columns whose `train_loss` is far above their `loss` on held-out rows.
    score : Estimate
        The model's score on the `rows` that were used.
    held_out : bool
        False for a model that arrived fitted, which may have been trained on these rows.
    notes : list of str
        What was not measured.
    """

    problem: Problem
    score: Estimate
    losses: Mapping[tuple[Any, ...], Estimate]
    draw: Callable[[], dict[Any, pd.DataFrame]]
    not_holding_up: pd.DataFrame
    rows: int
    held_out: bool
    notes: Sequence[str]
    # One of the fitted models that were measured, the trial that made it, and the positions of the text columns.
    example: Estimator
    trial: Trial | None
    texts: Sequence[int]
    # Reasons that the command was asked for, to show with the rest.
    row_reasons: pd.DataFrame | None = None

    exported = (
        *("summary", "scoring", "score", "rows", "held_out", "importance", "groups", "effects", "not_holding_up"),
        *("row_reasons", "notes"),
    )

    @property
    def scoring(self) -> str:
        return self.problem.metric.name

    @cached_property
    def importance(self) -> pd.DataFrame:
        groups = {name: _joined(names) for names in self.losses if len(names) > 1 for name in names}
        singles = {names[0]: loss for names, loss in self.losses.items() if len(names) == 1}
        lines = [(name, *astuple(loss), groups.get(name, "")) for name, loss in singles.items()]
        return pd.DataFrame(lines, columns=["column", "loss", "low", "high", "group"])

    @cached_property
    def groups(self) -> pd.DataFrame:
        lines = [(list(names), *astuple(loss)) for names, loss in self.losses.items() if len(names) > 1]
        return pd.DataFrame(lines, columns=["columns", "loss", "low", "high"])

    @cached_property
    def effects(self) -> dict[Any, pd.DataFrame]:
        return self.draw()

    @cached_property
    def model(self) -> Estimator:
        """The model that `reasons` explains: the one that arrived fitted, or else a copy fitted on all rows."""
        if self.trial is None:
            return self.example
        problem = replace(self.problem, folds=(Fold(np.arange(self.problem.rows), self.problem.folds[-1].test),))
        trial = replace(self.trial, folds=None)
        return required(run(problem, [trial], "Fitting the model")[trial]).fits[0].fitted

    def reasons(self, rows: Any, n: int | None = None) -> pd.DataFrame:
        """Split the predictions of `model` for some rows among the columns.

        Parameters
        ----------
        rows : int, list of int, slice, mask, or rows like those of X
            Positions in `X`, or new rows.
        n : int, optional
            How many columns to give for each row. By default all, and then they add up.

        Returns
        -------
        DataFrame
            `row`, `column`, `value`, `contribution`, `baseline` and `prediction`, with each row's largest first. The
            baseline and a row's contributions add up to its prediction. For a classifier that is the probability of
            `class`: the positive one, or else the one predicted. For a text, `words` has those that count most.
        """
        problem = self.problem
        if any(forecasters(self.example)):
            raise InputError("A forecast rests on earlier rows, so it has no reasons of one row. See its effects.")
        if n is not None and n < 1:
            raise InputError(f"n must be at least 1, not {n}. Leave it out for every column.")
        X, labels = self._rows(rows)
        weights = None if problem.weights is None else problem.weights / problem.weights.sum()
        size, rng = min(BACKGROUND_ROWS, problem.rows), np.random.default_rng(problem.seed)
        typical = take(problem.X, rng.choice(problem.rows, size, replace=weights is not None, p=weights))
        label = None if problem.target.positive is None else problem.target.classes[problem.target.positive]
        found = reasons_for(self.model, stacked(typical, X), size, texts=self.texts, label=label, most=n)
        return found.assign(row=labels[found["row"]])

    def _rows(self, rows: Any) -> tuple[Features, np.ndarray]:
        """The rows in the form of `X`, and what to call each: its position in `X`, or else its index."""
        X, positions = self.problem.X, self.problem.positions
        if isinstance(rows, pd.Series) and isinstance(X, pd.DataFrame) and set(X.columns) <= set(rows.index):
            rows = rows.to_frame().T.infer_objects()
        rows = np.arange(positions[-1] + 1)[rows] if isinstance(rows, slice) else rows
        rows = [rows] if np.isscalar(rows) else rows
        if not row_count(rows):
            raise InputError("There are no rows to give reasons for. Give positions in X, or rows like those of X.")
        if np.ndim(rows) == 1 and (given := np.asarray(rows)).dtype.kind in "biu":
            given = np.flatnonzero(given) if given.dtype.kind == "b" else given
            found = pd.Index(positions).get_indexer(given)
            if (found < 0).any():
                raise InputError(
                    f"X has no row at position {given[found < 0][0]}, or it was set aside. Give positions from 0, or "
                    "the rows themselves."
                )
            return take(X, found), given
        labels = rows.index.to_numpy() if isinstance(rows, pd.DataFrame | pd.Series) else np.arange(row_count(rows))
        if isinstance(X, pd.DataFrame):
            return with_columns(rows, list(X.columns))[X.columns], labels
        if not hasattr(X, "columns") and len(column_names(rows)) != len(self.problem.columns):
            raise InputError(
                f"The model takes rows of {count(len(self.problem.columns), 'column')}. Give a table of such rows, "
                "even for one, or their positions in X."
            )
        return as_frame(rows).to_numpy() if isinstance(X, np.ndarray) and hasattr(rows, "columns") else rows, labels

    @cached_property
    def _ranking(self) -> dict[tuple[Any, ...], Estimate]:
        """The losses, with a group in place of its columns."""
        grouped = {name for names in self.losses if len(names) > 1 for name in names}
        return {names: loss for names, loss in self.losses.items() if len(names) > 1 or names[0] not in grouped}

    @property
    def _leading(self) -> list[tuple[Any, ...]]:
        clear = {names: loss.value for names, loss in self._ranking.items() if loss.low > 0}
        return [names for names, loss in clear.items() if loss >= MATERIAL * max(clear.values())][:_NAMED]

    @property
    def _relied_on(self) -> set[Any]:
        return {name for names in self._leading for name in names}

    def _named(self, names: tuple[Any, ...]) -> str:
        """A group goes by the column that has the largest loss of its own."""
        leader = max(names, key=lambda name: loss.value if (loss := self.losses.get((name,))) else -np.inf)
        return _quoted(leader) + f" (with {count(len(names) - 1, 'related column')})" * (len(names) > 1)

    @property
    def summary(self) -> str:
        return "{}. {}".format(*self._reading()).strip()

    def _reading(self) -> tuple[str, str]:
        if not self._leading:
            return "No column clearly helps the model on these rows", ""
        first, metric = self._leading[0], self.problem.metric
        alone, among = ("it", self._named(first)) if len(first) == 1 else ("them", "the first group")
        loss = self.losses[first]
        return f"The model relies most on {listing(map(self._named, self._leading))}", (
            f"Shuffling {among if len(self._leading) > 1 else alone} takes {metric.plain_label} from "
            f"{metric.text(self.score.value)} to {metric.text(self.score.value - loss.value)}, a loss of {loss}."
        )

    def page(self) -> Page:
        seen = (
            "The model arrived fitted, and these may be its training rows. If so, columns that it only memorized look "
            f"important. Give rows that it has not seen, or use {keyword('refit', True)}."
        )
        blocks: list[Block] = [
            Lead(*self._reading()),
            *([] if self.held_out else [Text(seen, "warn")]),
            Section("Importance", self._importance(with_table=True)),
            Section("Leaned on in training only", self._overfitting()),
            Section("Effects", self._effects()),
            *self._row_reasons(),
            Section("Notes", [Items([*self.problem.notes, *self.notes])]),
        ]
        subtitle = self.problem.describe()
        subtitle = subtitle if self.held_out else subtitle.replace("1 fold", "as fitted")
        return Page(f"Explanation of {type(core(self.example)).__name__}", subtitle, blocks)

    def sections(self, strongest: Sequence[Any]) -> list[Block]:
        """For a diagnosis, whose audit found the signal to be `strongest` in these columns of the data."""
        text = f"It relies most on {listing(map(self._named, self._leading))}." if self._leading else self.summary
        if others := [_quoted(name) for name in strongest if name not in self._relied_on]:
            text += f" {'There is also' if self._leading else 'Yet there is'} signal in {listing(others)}."
        if self._leading or others:
            text += " Check that each is known when the prediction is made."
        # A column that holds signal is badly used, which is no reason to leave it out.
        details = [*self._importance(with_table=False), *self._overfitting(spared=strongest), *self._effects()]
        details += [Text(note, "note") for note in self.notes]
        return [
            Section("What your model relies on", [Text(text)]),
            Section("Importance and effects of columns", details, report_only=True, folded=True),
        ]

    def _importance(self, with_table: bool) -> list[Block]:
        shown = dict(list(self._ranking.items())[:_SHOWN])
        if not shown:
            return []
        label, beside = self.problem.metric.plain_label, self.score.value
        values, lows, highs = zip(*map(astuple, shown.values()), strict=True)
        names = [_joined(each) for each in shown]
        table = pd.DataFrame({"column": names, "loss": [number(value, beside=beside) for value in values]})
        table["90% interval"] = [
            f"{number(loss.low, beside=beside)} to {number(loss.high, beside=beside)}" for loss in shown.values()
        ]
        rows = count(self.rows, "held-out row" if self.held_out else "row")
        caption = f"How much worse {label} gets when a column is shuffled among {rows}."
        if any(len(each) > 1 for each in shown):
            caption += " Columns joined by + can cover for each other, so they were shuffled together."
        if len(self._ranking) > _SHOWN:
            caption += f" These {_SHOWN} matter most, of {len(self._ranking):,}."
        whiskers = "Whiskers are 90% intervals. This is what the model uses, not what causes the target."
        chart = Chart("Importance of each column", whiskers, [Bars(names, values, lows, highs)], f"loss of {label}")
        if not with_table:
            return [replace(chart, caption=f"{caption} {whiskers}")]
        return [Table(table, caption), chart]

    def _overfitting(self, spared: Sequence[Any] = ()) -> list[Block]:
        # A column of a leading group seems worthless when shuffled alone, since the others cover for it.
        found = self.not_holding_up[~self.not_holding_up["column"].isin([*spared, *self._relied_on])]
        if found.empty:
            return []
        names, one = listing(_quoted(name) for name in found["column"]), len(found) == 1
        text = (
            f"The model fits its training rows better than new ones. It leans on {names} in training, but on new rows "
            f"{'that column does' if one else 'those columns do'} little or nothing for it. "
            f"An ablation (trynext ablate) measures whether leaving {'it' if one else 'them'} out helps."
        )
        table = found.set_axis(["column", "on training rows", "on held-out rows", "low", "high"], axis=1)
        label = metric_of(self.problem, self.example).plain_label
        return [Text(text), Table(table, f"How much worse {label} gets when the column is shuffled.", limit=_SHOWN)]

    def _row_reasons(self) -> Iterator[Block]:
        for row, lines in () if self.row_reasons is None else self.row_reasons.groupby("row", sort=False):
            first, top = lines.iloc[0], lines[lines["contribution"] != 0].head(_NAMED)
            what = unit_of(self.example) + (f' of "{first["class"]}"' if "class" in lines else "")
            text = f"The {what} is {number(first['prediction'])}. A typical row's is {number(first['baseline'])}."
            moves = [f"{said}: {number(by, '+')}" for said, by in zip(in_words(top), top["contribution"], strict=True)]
            yield Section(f"Reasons for row {row}", [Text(text), Items(moves)])

    def _effects(self) -> list[Block]:
        target, unit = self.problem.target, unit_of(self.example)
        what = f"prediction of {target.name}" if target.task == "regression" else unit
        what += "" if self.problem.exposure is None else " per unit of exposure"
        what += "" if target.positive is None else f' of "{target.classes[target.positive]}"'
        drawn = {name: effect for name, effect in self.effects.items() if len(effect)}
        words = [effect_in_words(name, effect, what) for name, effect in drawn.items()]
        return [Items(words), *(effect_chart(name, effect, what) for name, effect in drawn.items())] if drawn else []


def _joined(names: Sequence[Any]) -> str:
    words = [str(name) for name in names]
    return " + ".join(words if len(words) <= 4 else [*words[:3], f"{len(words) - 3} more"])


def _quoted(name: Any) -> str:
    return f'"{name}"' if isinstance(name, str) else f"column {name}"
