"""The options that the commands for labeled data share, and what they load."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, get_args

from cyclopts import Group, Parameter

from trynext.analyses.finding import FindingKind
from trynext.cli.arguments import Names, Positive, Reading, Seed, Target, TaskKind, names_object
from trynext.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from trynext.codegen.loading import Loaded, Origin
    from trynext.io.layout import Layout
    from trynext.io.table import LoadedTable
    from trynext.problem.options import Options


@Parameter(name="*", group=Group("The problem", sort_key=10))
@dataclass(frozen=True, kw_only=True)
class Setup:
    target: Target
    model: str = "linear"
    """linear, polynomial, svm, network, tree, forest, boosting, neighbors, bayes, descent, or your FILE.py:OBJECT."""
    scoring: str | None = None
    """A score such as roc_auc, f1, log_loss, r2, mae, poisson, quantile:0.9, cost:fp=1,fn=10 or recall_at_fpr:1%.

    By default it suits the target.
    """
    task: TaskKind = None
    positive: Positive = None
    group: str | None = None
    """A column, such as a person, whose rows stay on one side of every split. The model does not see it."""
    time: str | None = None
    """A column of dates or numbers. Models then train on earlier rows and are tested on later ones."""
    horizon: str | None = None
    """How far ahead a forecast is made: a number of steps, or a length of time such as 7D."""
    series: str | None = None
    """A column that names the stores or sensors that run side by side in time."""
    weight: str | None = None
    """A column of row weights. The model does not see it."""
    exposure: str | None = None
    """A column of the time or units that each target was counted over. Predictions are in proportion to it."""
    drop: Names = ()
    """Columns to leave out. Repeat the option, or separate names with commas."""
    keep: Names = ()
    """Columns that the model should use even if they look like leaks; or a kind of finding, such as duplicates."""
    folds: int | None = None
    """How many folds; 5 by default."""
    seed: Seed = 0
    jobs: int | None = None
    """How many cores to use; all by default."""
    scheduler: str | None = None
    """The address of a Dask scheduler, such as tcp://HOST:8786. Models are then fitted on its workers."""
    fit_timeout: float | None = None
    """Stop any one fit after this many seconds. By default a fit is stopped only if it seems to hang."""
    note: str | None = None
    """A remark to keep with this run, for trynext history."""
    cache: Annotated[bool, Parameter(show_default=False)] = True
    """Reuse the fits of earlier runs. This is the default; --no-cache fits everything again."""


@dataclass(frozen=True)
class CommandInputs:
    """What a command passes to its Python call. `left_out` are the file's columns that are neither `X` nor `y`."""

    model: Any
    origin: "Origin | None"
    table: "LoadedTable"
    X: "pd.DataFrame"
    y: "pd.Series"
    options: "Options"
    keep: list[str]
    left_out: list[str]
    test: "tuple[pd.DataFrame, pd.Series | None, pd.Series | None] | None" = None
    test_table: "LoadedTable | None" = None

    @property
    def tables(self) -> list["LoadedTable"]:
        return [self.table, self.test_table] if self.test_table else [self.table]

    def writer(self, candidates: Iterable["Loaded"] = ()) -> Callable[..., str]:
        """Writes code that imports the user's own objects, and reads the file as it was read here."""
        from trynext.codegen import Load, module_for
        from trynext.codegen.loading import Loaded
        from trynext.data.images import image_columns

        weights = self.options.get("sample_weight")
        options = {**self.table.layout.options, **({"images": names} if (names := image_columns(self.X)) else {})}
        reading = Load(str(self.y.name), self.left_out, options, getattr(weights, "name", weights))
        base = Loaded(self.model, self.origin) if self.origin else None
        return partial(module_for, base=base, origins=list(candidates), load=reading)


def load(
    file: str, setup: Setup, reading: Reading, test: str | None = None, like: "Layout | None" = None
) -> CommandInputs:
    from trynext.codegen.loading import load_object
    from trynext.io.read import read
    from trynext.models.named import known_name
    from trynext.store.place import Store, folder_of

    model, origin = load_object(setup.model) if names_object(setup.model) else (known_name(setup.model), None)
    table = read(file, reading, like)
    frame, target = table.frame, table.column(setup.target)
    keep = table.columns(setup.keep, "--keep", also=get_args(FindingKind))
    named = {
        option: table.column(name, f"--{option}")
        for option in ("group", "time", "series", "weight", "exposure")
        if (name := getattr(setup, option))
    }
    hidden = [
        column
        for option, column in named.items()
        if option in ("group", "weight") and column not in (*keep, named.get("series"))
    ]
    left_out = list(dict.fromkeys([*table.columns(setup.drop, "--drop"), *hidden]))
    if target in (*left_out, *named.values()):
        raise InputError(
            f'"{target}" is the target, so it cannot also be dropped or have another role. Name another column.'
        )
    if named.get("exposure") in left_out:
        raise InputError(f'"{named["exposure"]}" is the exposure, which predictions need. Do not drop or weight by it.')
    # A column that stays in X is passed by name, so that remedies can make features from it. Others go as values.
    roles = {option: frame[column] if column in left_out else column for option, column in named.items()}
    options: Options = {
        "scoring": setup.scoring,
        "task": setup.task,
        "positive": setup.positive,
        "groups": roles.get("group"),
        "time": roles.get("time"),
        "horizon": setup.horizon,
        "series": roles.get("series"),
        "sample_weight": roles.get("weight"),
        "exposure": roles.get("exposure"),
        "cv": setup.folds,
        "random_state": setup.seed,
        "n_jobs": setup.jobs,
        "client": setup.scheduler,
        "fit_timeout": setup.fit_timeout,
        "store": Store(folder_of(), setup.cache, table.name, setup.model),
        "note": setup.note,
    }
    table = table.needing([*(named[role] for role in ("time", "weight", "exposure") if role in named), target])
    inputs = CommandInputs(
        model, origin, table, frame.drop(columns=[target, *left_out]), frame[target], options, keep, left_out
    )
    return _with_test(inputs, test, reading) if test else inputs


def _with_test(inputs: CommandInputs, file: str, reading: Reading) -> CommandInputs:
    """A second file, read as the first was. It need not have the target."""
    from trynext.display.words import listing
    from trynext.io.read import read

    table = read(file, reading, like=inputs.table.layout)
    if missing := [column for column in inputs.X.columns if column not in table.frame.columns]:
        raise InputError(
            f"{table.name} lacks {listing(missing)}, which {inputs.table.name} has. "
            "Add it, or leave it out with --drop."
        )
    y = table.frame.get(inputs.y.name)
    y = None if y is None or y.isna().all() else y
    weights = table.frame.get(getattr(inputs.options.get("sample_weight"), "name", None))
    return replace(inputs, test=(table.frame[inputs.X.columns], y, weights), test_table=table)
