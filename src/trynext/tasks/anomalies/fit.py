"""`anomalies`: fit the detectors, settle the threshold, and explain the flagged rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from trynext.data.frames import Features
from trynext.display.words import count
from trynext.docstrings import with_shared_parameters
from trynext.errors import InputError, did_you_mean
from trynext.keywords import keyword
from trynext.problem.options import seed_of
from trynext.tasks.anomalies import labelled
from trynext.tasks.anomalies.charts import row_map
from trynext.tasks.anomalies.detectors import METHODS, REFERENCE_ROWS, Detectors
from trynext.tasks.anomalies.model import AnomalyModel, annotations, latest_dates, without_later_dates
from trynext.tasks.anomalies.reasons import Reason, usual_ranges
from trynext.tasks.anomalies.result import Anomalies, Decision
from trynext.tasks.anomalies.threshold import default_sigmas
from trynext.tasks.fields import Fields, dense_frame
from trynext.tasks.space import sample_rows

# With fewer rows there is no "usual" to compare a row with.
MIN_ROWS = 10

Fit: TypeAlias = Callable[[np.ndarray], Detectors]


@with_shared_parameters
def anomalies(
    X: Features,
    labels: Any = None,
    *,
    method: str | None = None,
    sigmas: float | None = None,
    top: int | None = None,
    transform: bool = True,
    validation: tuple[Features, Any] | None = None,
    positive: Any = None,
    random_state: Any = 0,
) -> Anomalies:
    """Score every row by how strange it is, flag the strangest and say why.

    Parameters
    ----------
    X : frame or array
        The rows. Numbers, categories, dates and images are used; ids and free text are left out.
    labels : column name or array-like, optional
        1 for an anomaly, 0 for a normal row, and missing where unknown. Labels choose the detector and the threshold.
    method : {"combined", "gaussian", "multivariate", "multivariate_raw", "forest", "neighbors"}, optional
        The detector. By default the labels choose it; without labels, it is "combined".
    sigmas : float, optional
        Flag the rows that score more than this many robust standard deviations above the median. By default 3, or
        lower where more rows than that are outlying.
    top : int, optional
        Flag this many rows instead.
    transform : bool, default True
        Make skewed columns more nearly Gaussian, by a log or a power.
    validation : (X, labels), optional
        Labelled rows that are kept out of the fit, in place of `labels`.
    positive : label, optional
        The label that marks an anomaly. By default 1 or True, and for other labels the rarer one.

    Returns
    -------
    Anomalies
        Each row's score and flag, the reasons, and a model that scores new rows.

    Examples
    --------
    >>> import numpy as np, trynext
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> X[7, 1] = 25
    >>> trynext.anomalies(X, top=1).table["row"].tolist()
    [7]
    """
    _check(method, sigmas=sigmas, top=top, labels=labels, validation=validation)
    random_state = seed_of(random_state)
    frame, labels = _split(X, labels)
    if validation is not None and isinstance(name := validation[1], str):
        frame, validation = frame.drop(columns=name, errors="ignore"), _split(*validation)
    fields = Fields.of(frame, keep_constants=True)
    values = fields.read(frame)
    if len(values) < MIN_ROWS:
        raise InputError(f"{count(len(values), 'row')} cannot show what is usual. Give at least {MIN_ROWS}.")
    fit = partial(
        Detectors.fit,
        categorical=fields.categorical,
        method=method or "combined",
        transform=transform,
        seed=random_state,
    )
    normal, latest = values, latest_dates(fields, values)
    if labels is None and validation is None:
        detectors, method = fit(values), method or "combined"
        scores = detectors.scores(values, method)[method]
        if sigmas is None and top is None:
            sigmas = default_sigmas(scores, detectors, values[sample_rows(len(values), REFERENCE_ROWS, random_state)])
        decision, flags = _by_rule(scores, method, sigmas, top)
    else:
        if validation is None:
            rows, truth, positive = labelled.read_labels(labels, len(values), positive)
            if (usual := len(values) - truth.sum()) < MIN_ROWS:
                raise InputError(
                    f'{count(usual, "row")} without the label "{positive}" cannot show what is usual. '
                    f"Give at least {MIN_ROWS}, or name the anomalies' label with {keyword('positive')}."
                )
            refit, marked = partial(_fit_without_known, fit, values, rows, truth), values[rows]
            detectors, normal = refit(np.arange(len(rows))), np.delete(values, rows[truth], axis=0)
        else:
            others = without_later_dates(fields.read(validation[0]), latest)
            rows, truth, positive = labelled.read_labels(validation[1], len(others), positive)
            detectors, refit, marked = fit(values), None, others[rows]
        decision = _by_labels(detectors, refit, marked, truth, method, positive, random_state)
        scores = detectors.scores(values, decision.method)[decision.method]
        flags = scores > decision.threshold
    model = AnomalyModel(fields, detectors, decision.method, decision.threshold, usual_ranges(normal), latest)
    reasons = model.explain(values[flags])
    table = _flagged_rows(scores, flags, reasons)
    return Anomalies(
        **vars(decision),
        annotations=annotations(scores, flags, reasons),
        table=table,
        model=model,
        map=row_map(model, values, flags, table),
        _images=frame[list(fields.images)],
    )


def _flagged_rows(scores: np.ndarray, flags: np.ndarray, reasons: list[Reason]) -> pd.DataFrame:
    table = pd.DataFrame({"row": np.flatnonzero(flags), "score": scores[flags]})
    table["columns"] = pd.Series([each.columns for each in reasons], dtype=object)
    table["reason"] = pd.Series([each.text for each in reasons], dtype=object)
    return table.sort_values("score", ascending=False, kind="stable", ignore_index=True)


def _split(X: Features, labels: Any) -> tuple[pd.DataFrame, Any]:
    """The rows and their labels, which may be the name of one of their columns."""
    frame = dense_frame(X)
    if not isinstance(labels, str):
        return frame, labels
    if labels not in frame:
        raise InputError(f'There is no column "{labels}" of labels. {did_you_mean(labels, frame.columns)}')
    return frame.drop(columns=labels), frame[labels]


def _check(method: str | None, **rules: Any) -> None:
    if method is not None and method not in METHODS:
        raise InputError(f'There is no detector "{method}". {did_you_mean(method, METHODS)}')
    given = [name for name, rule in rules.items() if rule is not None]
    if len(given) > 1:
        raise InputError(f"Both {given[0]} and {given[1]} would set the threshold. Give one of them.")
    if rules["sigmas"] is not None and not 0 < rules["sigmas"] < np.inf:
        raise InputError(f"sigmas is {rules['sigmas']}. Give a number above 0, such as 3.")
    if rules["top"] is not None and not (rules["top"] >= 1 and float(rules["top"]).is_integer()):
        raise InputError(f"top is {rules['top']}. Give the number of rows to flag, such as 20.")


def _by_rule(scores: np.ndarray, method: str, sigmas: float | None, top: int | None) -> tuple[Decision, np.ndarray]:
    if sigmas is not None:
        threshold = float(sigmas)
        rule = f"its score is more than {threshold:g} robust standard deviations above the median"
        return Decision(method, threshold, rule), scores > threshold
    assert top is not None
    order, top = np.argsort(-scores, kind="stable"), min(int(top), len(scores))
    flags = np.zeros(len(scores), dtype=bool)
    flags[order[:top]] = True
    threshold = float(np.append(scores[order], scores.min() - 1)[top - 1 : top + 1].mean())
    return Decision(method, threshold, f"its score is among the {top:,} highest"), flags


def _fit_without_known(
    fit: Fit, values: np.ndarray, rows: np.ndarray, truth: np.ndarray, seen: np.ndarray
) -> Detectors:
    """Fit on the unlabelled rows and the normal ones among `seen`. Known anomalies would widen what is usual."""
    kept = np.ones(len(values), dtype=bool)
    kept[rows] = False
    kept[rows[seen]] = ~truth[seen]
    return fit(values[kept])


def _by_labels(
    detectors: Detectors,
    refit: Callable[[np.ndarray], Detectors] | None,
    marked: np.ndarray,
    truth: np.ndarray,
    method: str | None,
    label: str,
    seed: int,
) -> Decision:
    def candidates(fitted: Detectors) -> dict[str, np.ndarray]:
        scores = fitted.scores(marked, method or "combined")
        return {method: scores[method]} if method else scores

    scores = candidates(detectors)
    chosen = labelled.pick(truth, scores)
    evaluation = labelled.evaluate(truth, lambda seen: candidates(refit(seen)) if refit else scores, seed)
    rule = f'its score is above {chosen.threshold:.3g}, the threshold with the best F1 for the label "{label}"'
    comparison, curve = labelled.comparison(truth, scores), labelled.f1_curve(truth, scores[chosen.method])
    return Decision(chosen.method, chosen.threshold, rule, chosen.f1, evaluation, comparison, curve)
