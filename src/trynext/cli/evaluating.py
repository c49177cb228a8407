"""The options of `evaluate`, and what they load."""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from cyclopts import Group, Parameter

from trynext.cli.arguments import Names, Positive, Reading, Seed, TaskKind, names_object
from trynext.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from trynext.analyses.runs.versions import Version
    from trynext.io.table import LoadedTable
    from trynext.problem.options import Options
    from trynext.store.saved import Saved


@Parameter(name="*", group=Group("The model", sort_key=5))
@dataclass(frozen=True, kw_only=True)
class Predictor:
    prediction: str | None = None
    """The column of predicted labels or numbers. By default, one with a name such as prediction."""
    probability: Names = ()
    """The column of the positive class's probability, or a column for each class, as a pattern such as 'p_*'."""
    model: str | None = None
    """In place of those: a saved model.skops, or FILE.py:NAME of a fitted model or of a function of a batch of rows."""
    trust: Names = ()
    """A .py file or module of your own that the saved model uses. Repeat for more."""
    batch_size: int | None = None
    """How many rows a function is given at once."""
    answers: Path | None = None
    """A file that keeps a function's answers. Rows whose answers it holds are not asked about again."""

    @cached_property
    def saved(self) -> "Saved | None":
        from trynext.store.saved import open_saved

        if self.model and (self.prediction or self.probability):
            raise InputError("Give either --model, or the columns of its predictions. Leave one out.")
        return open_saved(Path(self.model), self.trust) if self.model and not _is_code(self.model) else None

    def columns(self, table: "LoadedTable", target: str) -> tuple[list[str], list[str]]:
        """The column of decisions, if there is one, and those of probabilities."""
        from trynext.advice.evaluate.columns import prediction_columns

        names = [name for name in table.frame.columns if name != target]
        if self.model:
            return [], []
        if not (self.prediction or self.probability):
            decisions, probabilities = prediction_columns(names)
            if len(decisions) > 1 or not (decisions or probabilities):
                raise InputError(
                    f"Say where the predictions for {table.name} are: with --prediction COLUMN, "
                    "--probability COLUMN or --model."
                )
            return decisions, probabilities
        decisions = [table.column(self.prediction, "--prediction")] if self.prediction else []
        probabilities = []
        for pattern in self.probability:
            matching = [name for name in names if name == pattern or fnmatchcase(name, pattern)]
            probabilities += matching or table.columns([pattern], "--probability")
        if target in (*decisions, *probabilities):
            raise InputError(f'"{target}" is the target, so it cannot also be the prediction. Name another column.')
        return decisions, [name for name in dict.fromkeys(probabilities) if name not in decisions]

    def source(self, table: "LoadedTable", target: str) -> Any:
        """What `evaluate` takes as its model."""
        from trynext.advice.evaluate.forms import DECISION
        from trynext.advice.evaluate.sources import Source

        if self.saved:
            from trynext.store.inputs import ModelInputs

            inputs = ModelInputs(self.saved, replace(table, frame=table.frame.drop(columns=target, errors="ignore")))
            return Source.of_estimator(
                self.saved.model,
                list(inputs.found.values()),
                lambda X: inputs.as_fitted(inputs.of(replace(table, frame=X))),
            )
        if self.model:
            from trynext.codegen.loading import load_predictor

            return load_predictor(self.model).value
        decisions, probabilities = self.columns(table, target)
        if not (decisions and probabilities):
            return table.frame[decisions or probabilities]
        return table.frame[probabilities].assign(**{DECISION: table.frame[decisions[0]]})

    def answers_file(self) -> Path | None:
        """Without --answers, a file that is named for the function's code, so that changed code starts afresh."""
        from trynext.codegen.loading import load_predictor
        from trynext.store.fingerprint import data_digest
        from trynext.store.place import folder_of

        if self.answers or not self.model or not _is_code(self.model):
            return self.answers
        origin = load_predictor(self.model).origin
        return folder_of() / "answers" / f"{data_digest([origin.path.read_bytes(), origin.name])}.jsonl"


def _is_code(model: str) -> bool:
    return names_object(model) and not model.endswith(".skops")


@Parameter(name="*", group=Group("The problem", sort_key=10))
@dataclass(frozen=True, kw_only=True)
class Scoring:
    target: str | None = None
    """The column of true values. A saved model knows its own."""
    split: str | None = None
    """A column that marks each row as train, train-dev, dev or test. By default, one with a name such as split."""
    human: float | None = None
    """The score that people, or the best known system, reach."""
    by: Names = ()
    """Columns to break the score down by. Repeat the option, or separate names with commas."""
    id: str | None = None
    """A column that names each row."""
    scoring: str | None = None
    """A score such as roc_auc, accuracy, f1, log_loss, r2, mae or cost:fp=1,fn=10. By default it suits the target."""
    task: TaskKind = None
    positive: Positive = None
    group: str | None = None
    """A column, such as a person, whose rows depend on each other. Intervals allow for that."""
    time: str | None = None
    """A column of dates or numbers. Intervals allow for errors that come in runs."""
    weight: str | None = None
    """A column of row weights."""
    exposure: str | None = None
    """A column of the time or units that each target was counted over. Predictions are of the totals."""
    drop: Names = ()
    """Columns to leave out. Repeat the option, or separate names with commas."""
    seed: Seed = 0
    jobs: int | None = None
    """The most threads that numerical libraries may use, also in the model. By default, all cores."""
    note: str | None = None
    """A remark to keep with this run, for trynext history."""


@dataclass(frozen=True)
class PredictionFile:
    """A file as the arguments of `evaluate`. `y` is None if the file has no targets."""

    table: "LoadedTable"
    model: Any
    X: "pd.DataFrame | None"
    y: "pd.Series | None"


def load(
    file: "str | LoadedTable",
    predictor: Predictor,
    scoring: Scoring,
    reading: Reading,
    first: PredictionFile | None = None,
) -> PredictionFile:
    """With `first`, this is a file of later rows. It is read as that one was, and need not have the target."""
    from trynext.advice.evaluate.columns import prediction_columns
    from trynext.io.read import read

    saved = predictor.saved
    like = first.table.layout if first else saved.layout if saved else None
    table = read(file, reading, like=like) if isinstance(file, str) else file
    if not (named := scoring.target or (saved and saved.target)):
        raise InputError("Name the column of true values with --target.")
    target = str(first.y.name) if first and first.y is not None else table.column(named)
    y = table.frame.get(target)
    y = None if first and (y is None or y.isna().all()) else y
    model = first.model if first and predictor.model else predictor.source(table, target)
    # Columns of other predictions would only tell the analysis what the model said.
    own = () if predictor.model else (*predictor.columns(table, target), *prediction_columns(list(table.frame)))
    dropped = (first.table if first else table).columns(scoring.drop, "--drop")
    X = table.frame.drop(columns=[target, *dropped, *(name for names in own for name in names)], errors="ignore")
    return PredictionFile(table if first else table.needing([target]), model, X if X.shape[1] else None, y)


def old_version(file: str, predictor: Predictor, scoring: Scoring, reading: Reading) -> "Version":
    """The predictions in another file, which is read with the same options."""
    from trynext.advice.evaluate.inputs import read_inputs
    from trynext.advice.evaluate.sources import Source
    from trynext.cli.emit import warn

    # With --model, the old version's predictions are in columns with the usual names.
    columns = Predictor(prediction=predictor.prediction, probability=predictor.probability)
    old = load(file, columns, replace(scoring, drop=()), reading)
    warn(old.table)
    # The new file's split, groups, times and weights hold for the rows that the two share.
    named = roles(
        old.table, Scoring(id=scoring.id, exposure=scoring.exposure, split=None if scoring.id else scoring.split)
    )
    split, id = named.pop("split", None), named.pop("id", None)
    options = options_of(scoring) | cast("Options", named)
    return read_inputs(Source("", given=old.model), old.X, old.y, options, split=split, id=id).version(old.table.name)


def roles(table: "LoadedTable", scoring: Scoring) -> dict[str, Any]:
    """The keywords that name columns."""
    from trynext.advice.evaluate.splits import split_column

    keywords = {
        "split": "split",
        "id": "id",
        "group": "groups",
        "time": "time",
        "weight": "sample_weight",
        "exposure": "exposure",
    }
    dropped = table.columns(scoring.drop, "--drop")
    named = {
        keyword: table.column(name, f"--{option}")
        for option, keyword in keywords.items()
        if (name := getattr(scoring, option))
    }
    # Otherwise the training rows would flatter the score.
    if "split" not in named and (split := split_column(table.frame)) and split not in dropped:
        named["split"] = split
    return {keyword: table.frame[name] if name in dropped else name for keyword, name in named.items()}


def options_of(scoring: Scoring) -> "Options":
    return {
        "scoring": scoring.scoring,
        "task": scoring.task,
        "positive": scoring.positive,
        "random_state": scoring.seed,
        "n_jobs": scoring.jobs,
        "note": scoring.note,
    }
