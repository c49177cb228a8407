"""The help text of the parameters that many public calls share, written once."""

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_DATA = {
    "model": """estimator, callable, str or None
        A scikit-learn-compatible estimator or pipeline, which is never changed; a function that returns one; a name
        such as "linear" or "boosting"; or None for "linear".""",
    "X": """frame, array, sparse matrix or list of texts
        One row for each example. A pandas or polars frame reaches the model in the type that it came in.""",
    "y": """array-like
        The target of each row: a class or a number. Rows with none are set aside and counted.""",
}
# The keywords that `diagnose` and `improve` share.
_ADVICE = {
    "keep": """list of column names, optional
        Columns that the audit must leave alone, even if they look like leaks.""",
    "candidates": """dict, optional
        Your own ideas by title, each an estimator or a function from frame to frame. They are tried and ranked with
        the built-in remedies.""",
    "augment": """callable or dict of callables, optional
        Makes distorted copies of training rows, as `trynext.models.Augmented` describes. It is tried as a remedy.""",
    "by": """column name or list of them, optional
        Columns to break the score down by, in `segments`. A series or a frame gives columns that `X` lacks.""",
    "embed": """bool, str or path, optional
        A pretrained encoder of texts or images to try as a remedy: a name on Hugging Face, which is downloaded, a
        folder, or True for one that suits the rows. It needs the `pretrained` extra. No budget limits encoding.""",
    "keep_model": """bool, default False
        Allow only steps that keep the class of the final estimator.""",
    "max_latency": """float, optional
        Allow only steps that predict one row within this many seconds.""",
    "write": """callable, optional
        Makes the code of a step, called as `write(estimator, title=...)`.""",
}
# The keywords that the two curves take from scikit-learn.
_CURVES = {
    "estimator": """estimator, optional
        scikit-learn's name for `model`. Pass one of the two.""",
    "error_score": """float or "raise", default nan
        The score of a fit that fails, or "raise" to stop at it.""",
    "pre_dispatch": """int or str, default "all"
        As in scikit-learn. It applies only when the call is handed to it, as one with no `y` is.""",
    "verbose": """int, default 0
        As in scikit-learn, and likewise only when the call is handed to it.""",
}
# The keywords of `Options`, in the order in which help lists them.
OPTIONS = {
    "scoring": """str or callable, optional
        The score, such as "roc_auc", "f1", "mae", "poisson" or "quantile:0.9", or a scikit-learn scorer. Higher is
        always better. The default is ROC AUC for two classes, accuracy for more, and R² for a number.""",
    "task": """{"classification", "regression"}, optional
        By default the model, the score or else the target's values decide.""",
    "positive": """label, optional
        The class of interest. By default 1 or True, and for other labels the rarer class.""",
    "cv": """int, splitter or list of (train, test) pairs, default 5
        The folds that every trial shares. A fixed validation set is one pair.""",
    "groups": """column name or array-like, optional
        Rows of one group, such as one patient's, stay on one side of every split.""",
    "time": """column name or array-like, optional
        When each row happened. Models are then trained on the past and tested on the future.""",
    "horizon": """number or str, optional
        How far ahead to forecast: a number of steps of `time`, or a length such as "7D".""",
    "series": """column name or array-like, optional
        Which series each row belongs to, where several share the same times.""",
    "sample_weight": """column name or array-like, optional
        Each row's weight, in fitting and in scoring.""",
    "exposure": """column name or array-like, optional
        The time or the units over which each target was counted, such as years insured. Models are fitted and scored
        on the target per unit, weighted by exposure, and those that you get back predict totals.""",
    "params": """dict, optional
        Further arguments for the model's `fit`.""",
    "random_state": """int, default 0
        The same seed gives the same result, unless a time limit is reached.""",
    "n_jobs": """int, optional
        How many cores to use. By default, all of them.""",
    "client": """dask.distributed.Client or str, optional
        A Dask cluster to run the fits on, or its scheduler's address.""",
    "fit_timeout": """float, optional
        Seconds after which one fit is stopped and reported as failed.""",
    "store": """bool or path, optional
        Log the run and cache its fits: True for the project's `.trynext` folder, or another folder.""",
    "note": """str, optional
        A remark to log with the run. It implies `store=True`.""",
}
_PARAMETERS = re.compile(r"(?ms)^Parameters\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)")
_HEADING = re.compile(r"(?m)^\w[\w ]*\n-+$")


def with_shared_parameters(function: Function) -> Function:
    """Complete the "Parameters" section of a NumPy-style docstring, in the order of the signature.

    A shared parameter that the section does not describe gets the shared text, and `**options` becomes its keywords.
    """
    texts = _DATA | _ADVICE | _CURVES | OPTIONS
    return _completed(function, {name: _entry(name, words) for name, words in texts.items()})


def with_parameters_of(other: Callable[..., Any]) -> Callable[[Function], Function]:
    """The same, with the texts that another class or function has for its parameters."""
    return lambda function: _completed(function, _entries(other))


def _entries(function: Callable[..., Any]) -> dict[str, str]:
    section = _PARAMETERS.search(inspect.cleandoc(function.__doc__ or ""))
    entries = re.split(r"(?m)^(?=\S)", section[1].strip()) if section else []
    return {name: entry.rstrip() for entry in entries for name in _names_in(entry)}


def _completed(function: Function, shared: dict[str, str]) -> Function:
    names = [
        name
        for each in inspect.signature(function).parameters.values()
        for name in (OPTIONS if each.name == "options" and each.kind is each.VAR_KEYWORD else [each.name])
    ]
    described = dict.fromkeys(filter(None, map((shared | _entries(function)).get, names)))
    text = _PARAMETERS.sub("", inspect.cleandoc(function.__doc__ or ""))
    start = heading.start() if (heading := _HEADING.search(text)) else len(text)
    lines = [text[:start].rstrip(), "", "Parameters", "----------", *described, "", text[start:]]
    function.__doc__ = "\n".join(lines).rstrip()
    return function


def _entry(name: str, words: str) -> str:
    kind, _, description = words.partition("\n")
    return f"{name} : {kind}\n{textwrap.indent(textwrap.dedent(description), '    ')}"


def _names_in(entry: str) -> list[str]:
    """An entry's first line has one or more names, and then perhaps a colon and their type."""
    return re.findall(r"\w+", entry.partition("\n")[0].partition(" :")[0])
