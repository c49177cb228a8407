"""Ceiling analysis: what a pipeline would score if its stages were perfect, one more at a time."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from narwhals.dependencies import is_into_dataframe

from trynext.analyses.ceiling.result import Ceiling
from trynext.analyses.ceiling.stages import PLAIN, StageFailure, StageRunner, Stages, private_copy
from trynext.display.words import count, number
from trynext.errors import InputError, did_you_mean
from trynext.problem.stats.bootstrap import bootstrap_sums
from trynext.problem.stats.estimate import LEVEL

Score: TypeAlias = Callable[[Any, Any], float]

# Puts about a hundred resamples beyond each end of an interval.
RESAMPLES = 2000
_ENDS = (1 - LEVEL) / 2, (1 + LEVEL) / 2


def ceiling(
    stages: Stages,
    inputs: Iterable[Any],
    truths: Mapping[str, Iterable[Any]],
    score: Score | None = None,
    *,
    groups: Iterable[Any] | None = None,
    random_state: int | None = 0,
) -> Ceiling:
    """Measure how much a pipeline would gain if each stage in turn were perfect.

    Parameters
    ----------
    stages : dict of str to callable
        The stages in order. Each takes the previous stage's output for one example.
    inputs : iterable
        What the first stage is given, one value for each example.
    truths : dict of str to iterable
        For the last stage, and any others, its true output for every example.
    score : callable, optional
        `score(output, truth)` rates one final output, and higher is better. By default an exact match scores 1.
    groups : iterable, optional
        A label for each example. Examples that share one are resampled together for the intervals.
    random_state : int or None, default 0
        The seed of the bootstrap.

    Returns
    -------
    Ceiling
        Each stage's gain with its 90% interval, and the `bottleneck`.

    Examples
    --------
    >>> import trynext
    >>> stages = {"parse": int, "double": lambda number: 2 * number}
    >>> result = trynext.ceiling(stages, ["1", "two", "3", "four"], {"parse": [1, 2, 3, 4], "double": [2, 4, 6, 8]})
    >>> result.baseline, result.bottleneck
    (0.5, 'parse')
    """
    _check_stages(stages, truths, score)
    examples = _one_each(inputs, "inputs")
    known = {name: _one_each(truths[name], f'truths["{name}"]', len(examples)) for name in stages if name in truths}
    units = np.arange(len(examples)) if groups is None else _group_numbers(groups, len(examples))
    scores, failures = _run(stages, examples, known, score or _exact_match)
    # Zero would reward a failure where scores are negative errors.
    failure_score = min(0.0, float(np.nanmin(scores)))
    scores = np.nan_to_num(scores, nan=failure_score)
    means = scores.mean(axis=0)
    _check_direction(means[0], means[-1])
    names, gains = list(known), np.diff(scores)
    resampled, mean_gains = _resampled_means(gains, units, np.random.default_rng(random_state)), gains.mean(axis=0)
    low, high = np.quantile(resampled, _ENDS, axis=0)
    table = {"stage": names, "score": means[1:], "gain": mean_gains, "low": low, "high": high}
    top = int(mean_gains.argmax())
    bottleneck = names[top] if mean_gains[top] > 0 else None
    unbeaten = np.flatnonzero(np.quantile(resampled[:, [top]] - resampled, _ENDS[0], axis=0) <= 0)
    return Ceiling(
        table=pd.DataFrame(table | {"better": (gains > 0).sum(axis=0), "worse": (gains < 0).sum(axis=0)}),
        baseline=float(means[0]),
        bottleneck=bottleneck,
        close_seconds=[] if bottleneck is None else [names[at] for at in unbeaten if at != top],
        covers=_covers(stages, known),
        gains=pd.DataFrame(gains, columns=names),
        failures=failures,
        failure_score=failure_score,
        examples=len(examples),
        groups=int(units.max()) + 1,
    )


def _run(
    stages: Stages, examples: list[Any], known: dict[str, list[Any]], score: Score
) -> tuple[np.ndarray, pd.DataFrame]:
    """Scores with a row for each example, NaN where it failed, and the table of failures.

    Column 0 is the pipeline as it is. Each later column starts from one stage's true outputs.
    """
    *earlier, last = known
    answers = known[last]
    scores = np.full((len(examples), len(known) + 1), np.nan)
    # These come first so that a faulty score is refused before any slow stage runs.
    scores[:, -1] = [_perfect_score(score, answer, row) for row, answer in enumerate(answers)]
    starts = [(None, 0, examples), *((name, list(stages).index(name) + 1, known[name]) for name in earlier)]
    pipeline, failures = StageRunner(stages), []
    for column, (perfect, start, values) in enumerate(starts):
        for row, value in enumerate(values):
            output = pipeline.finish(value, start)
            rating = output if isinstance(output, StageFailure) else _rate(score, output, answers[row])
            if isinstance(rating, StageFailure):
                failures.append((row, rating.stage, perfect, rating.reason))
            else:
                scores[row, column] = rating
    return scores, pd.DataFrame(failures, columns=["row", "stage", "after_perfect", "reason"])


def _rate(score: Score, output: Any, truth: Any) -> float | StageFailure:
    try:
        rating = float(score(private_copy(output), private_copy(truth)))
    except Exception as error:
        return StageFailure.of("score", error)
    return rating if math.isfinite(rating) else StageFailure("score", f"it returned {rating}")


def _perfect_score(score: Score, truth: Any, row: int) -> float:
    rating = _rate(score, truth, truth)
    if isinstance(rating, StageFailure):
        raise InputError(
            f"The score cannot rate the true output of example {row} against itself ({rating.reason}). "
            "Give a score(output, truth) that returns one finite number, and truths in the form the last stage returns."
        )
    return rating


def _exact_match(output: Any, truth: Any) -> bool:
    if type(output) in PLAIN and type(truth) in PLAIN:
        return output == truth
    if isinstance(output, dict) and isinstance(truth, dict):
        return output.keys() == truth.keys() and all(_exact_match(output[key], truth[key]) for key in truth)
    if isinstance(output, list | tuple) and isinstance(truth, list | tuple):
        return len(output) == len(truth) and all(map(_exact_match, output, truth))
    return np.array_equal(output, truth)


def _resampled_means(gains: np.ndarray, units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The mean gains in each bootstrap resample. All stages share the resamples, so comparisons are paired."""
    totals = np.column_stack([*(np.bincount(units, each) for each in gains.T), np.bincount(units)])
    sums = bootstrap_sums(totals, RESAMPLES, rng)
    return sums[:, :-1] / sums[:, -1:]


def _covers(stages: Stages, known: Mapping[str, Any]) -> dict[str, list[str]]:
    """For a stage with true outputs, the stages just before it that have none: its gain includes theirs."""
    covers, waiting = {}, []
    for name in stages:
        if name not in known:
            waiting.append(name)
        elif waiting:
            covers[name], waiting = waiting, []
    return covers


def _check_stages(stages: Stages, truths: Mapping[str, Any], score: Score | None) -> None:
    if not isinstance(stages, Mapping) or not stages:
        raise InputError('Give the stages as a dict of name to function, in order: {"parse": parse, "answer": answer}.')
    for name, stage in stages.items():
        if not callable(stage):
            raise InputError(f'The stage "{name}" is a {type(stage).__name__}. Give a function of one example.')
    last = list(stages)[-1]
    if not isinstance(truths, Mapping):
        raise InputError(f'Give the truths as a dict of stage name to true outputs: {{"{last}": answers}}.')
    for name in truths:
        if name not in stages:
            raise InputError(f'There are truths for "{name}", which is not a stage. {did_you_mean(name, stages)}')
    if last not in truths:
        raise InputError(f'Outputs are scored against the truths of the last stage. Add truths["{last}"].')
    if score is not None and not callable(score):
        raise InputError(f"The score is {score!r}. Give a function score(output, truth) that rates one final output.")


def _check_direction(baseline: float, perfect: float) -> None:
    if perfect < baseline and not math.isclose(perfect, baseline):
        raise InputError(
            f"The true outputs score {number(perfect)}, below the pipeline's own {number(baseline)}. "
            "Higher must be better: if the score is an error, return its negative."
        )


def _one_each(values: Iterable[Any], name: str, expected: int | None = None) -> list[Any]:
    """The values as a list by position. A frame gives its rows."""
    if isinstance(values, pd.DataFrame):
        values = [row for _, row in values.iterrows()]
    # Looping over these would give letters, keys, columns or an arbitrary order.
    if isinstance(values, str | bytes | Mapping | set) or is_into_dataframe(values) or not np.iterable(values):
        raise InputError(f"{name} is a {type(values).__name__}. Give a list with one value for each example.")
    found = list(values)
    if expected is not None and len(found) != expected:
        raise InputError(
            f"{name} has {count(len(found), 'value')} for {count(expected, 'input')}. Give one for each, in order."
        )
    if not found:
        raise InputError(f"{name} is empty. Give at least one example.")
    return found


def _group_numbers(groups: Iterable[Any], expected: int) -> np.ndarray:
    numbers, names = pd.Series(_one_each(groups, "groups", expected)).factorize(use_na_sentinel=False)
    if len(names) < 2:
        raise InputError("All examples are in one group, which allows no interval. Give finer groups, or none.")
    return numbers
