"""More features, for a model that underfits: powers, splines, kernels, date parts, and ratios of columns."""

from collections.abc import Iterator

from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import StandardScaler

from trynext.advice.remedies.hyperparameters import with_room
from trynext.advice.remedies.optimizer import scaler_for
from trynext.advice.search.remedy import FOR_THE_OPTIMIZER, Remedy
from trynext.advice.search.view import SearchView
from trynext.display.words import listing
from trynext.introspection.networks import needs_its_columns
from trynext.models.columns import Columns
from trynext.models.distance import MOST_COLUMNS_TO_MIX, LearnedDistance
from trynext.models.expansions import LinearScore, Splines
from trynext.models.landmarks import KernelScore, Landmarks
from trynext.models.powers import Powers
from trynext.models.ratios import Ratios
from trynext.pipelines.parts import Estimator, core, is_familiar, is_frozen, parts, with_first, with_last, with_settings

MOST_COLUMNS_FOR_A_DISTANCE = 1_000
# With so few columns, high powers are cheap.
FEW_COLUMNS = 3
_EXPANSIONS = (KernelScore, Landmarks, LearnedDistance, LinearScore, Powers, Splines)


def more_features(search: SearchView) -> Iterator[Remedy]:
    """Each kind of feature that the model does not have yet."""
    for remedy in () if needs_its_columns(search.model) else _expansions(search):
        added = [type(part) for part in parts(remedy.estimator) if isinstance(part, _EXPANSIONS)]
        if len(added) == len(set(added)):
            yield with_room(search, remedy)


def _expansions(search: SearchView) -> Iterator[Remedy]:
    base, matrix = search.base_remedy(*FOR_THE_OPTIMIZER), search.matrix
    yield from _date_parts(search, base)
    if matrix is None or not matrix.dense_numeric:
        return
    family = search.family_name
    scaler = scaler_for(search, base)
    model = base.estimator
    if family == "linear" and core(model).get_params().get("max_iter") == 100:
        # Hundreds of related columns take more steps than the library's default allows.
        model = with_settings(model, max_iter=1_000)

    def adding(words: str, topic: str, *steps: tuple[str, Estimator]) -> Remedy:
        return base.then(words, with_last(model, *scaler, *steps), kind="more_features", topic=topic)

    can_learn = matrix.width <= MOST_COLUMNS_FOR_A_DISTANCE
    if family in ("linear", "unknown", "bayes"):
        limit = max(20, min(300, search.problem.rows // 4))
        # A column with only two values has no splines, and its powers are the column itself.
        splined = search.matrix_after([*search.transformers, ("splines", Splines())])
        can_bend = splined is not None and splined.width > matrix.width
        yield adding("add squares and products of columns", "polynomial features", ("powers", Powers(limit=limit)))
        for degree in (3, 5) if can_bend and matrix.width <= FEW_COLUMNS else ():
            yield adding(f"add powers up to {degree}", "polynomial features", ("powers", Powers(degree)))
        if can_bend:
            yield adding("add splines of each column", "splines", ("splines", Splines()))
    if family == "linear" and can_learn:
        steps = [("landmarks", Landmarks()), ("splines", Splines(columns=matrix.width))]
        if search.classify and getattr(core(model), "fit_intercept", False):
            # On centered columns, an iterative solver reaches the same fit in about half the steps.
            steps.append(("center", StandardScaler(with_std=False)))
        yield adding("add splines, and similarities to landmark rows", "kernel features", *steps)
    if family in ("tree", "forest", "boosting", "unknown") and matrix.width > 1:
        yield adding("add a linear score of all columns", "a linear score", ("linear_score", LinearScore()))
    if family == "tree" and can_learn and matrix.width > 1:
        yield adding("add a kernel score of all columns", "a kernel score", ("kernel_score", KernelScore()))
    if family in ("neighbors", "svm") and can_learn and matrix.width > 1:
        can_mix = matrix.width <= MOST_COLUMNS_TO_MIX
        if family == "svm" or not can_mix:
            yield adding("weigh columns by their relevance", "a learned distance", ("distance", LearnedDistance()))
        if can_mix:
            words, directions = "use learned directions as columns", ("distance", LearnedDistance(mix=True, pieces=6))
            yield adding(words, "a learned distance", directions)
        if can_mix and family == "neighbors":
            both = directions, ("linear_score", LinearScore())
            yield adding(f"{words}, with a linear score of them", "a learned distance and a score", *both)


def _date_parts(search: SearchView, base: Remedy) -> Iterator[Remedy]:
    first = search.transformers[0][1] if search.transformers else None
    if (
        not isinstance(first, Columns)
        or first.cycles
        or all(dtype.kind in "biuf" for dtype in getattr(search.problem.frame, "dtypes", ()))
    ):
        return
    prepared = search.sample_after(first)
    if prepared and "date" in prepared.steps[0].kinds_.values():
        estimator = clone(base.estimator)
        next(part for part in parts(estimator) if isinstance(part, Columns)).set_params(cycles=True)
        yield base.then(
            "add a column for each month, weekday and hour", estimator, kind="more_features", topic="date parts"
        )


def with_ratios(search: SearchView) -> Iterator[Remedy]:
    frame = search.problem.frame
    if frame is None or sum(dtype.kind in "iuf" for dtype in frame.dtypes) < 2:
        return
    ratios = Ratios(ignore=search.problem.hidden)
    prepared = search.sample_after(ratios)
    if prepared is None or not (names := prepared.steps[0].names()):
        return
    # Each fit picks its own pairs from its own rows, so the title can only give examples.
    words = f"add ratios and differences, such as {listing(names[:2])}"
    base = search.base_remedy(*FOR_THE_OPTIMIZER, "regularize_more", "regularize_less", "ensemble")
    if _takes_new_columns(base):
        yield base.then(words, with_first(base.estimator, "ratios", ratios), kind="more_features", topic="ratios")
    for attempt in search.leaders(lambda remedy: remedy.rival)[:2]:
        if _takes_new_columns(attempt.remedy):
            yield attempt.remedy.then("with ratios of columns", with_first(attempt.remedy.estimator, "ratios", ratios))


def _takes_new_columns(remedy: Remedy) -> bool:
    blocked = any(isinstance(part, ColumnTransformer | Ratios) or is_frozen(part) for part in parts(remedy.estimator))
    return is_familiar(remedy.estimator) and not (blocked or needs_its_columns(remedy.estimator))
