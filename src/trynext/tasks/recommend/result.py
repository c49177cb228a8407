"""What `recommend` returns, and its page."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from trynext.display.blocks import Block, Items, Lead, Page, Section, Table, Text
from trynext.display.charts import Bars, Chart, Line, Mark, Rule
from trynext.display.result import Result
from trynext.display.words import count, number, percent
from trynext.keywords import keyword
from trynext.tasks.recommend.evaluation import LIST_LENGTH, OURS, RecommenderEvaluation, evaluate
from trynext.tasks.recommend.factorization import WORTHWHILE
from trynext.tasks.recommend.intake import RatingTable
from trynext.tasks.recommend.model import RatingModel, Recommender
from trynext.tasks.recommend.training import Training, TrainingSettings

MODELS = {OURS: "this recommender", "bias": "average ratings", "mean": "the overall mean", "popularity": "popularity"}
METRICS = {"rmse": "RMSE", "mae": "MAE", "precision": "precision", "recall": "recall", "ndcg": "NDCG"}
MANY_NEWCOMERS = 0.1


class Recommendations(Result):
    """A fitted recommender. Ranking, curves and the evaluation are computed when first used.

    Attributes
    ----------
    rows, users, items : int
        How many ratings, users and items were learned from.
    incomplete, repeated : int
        How many rows were set aside, for a missing value or for repeating a user and item.
    columns : dict
        The column used for each of "user", "item", "rating" and "time".
    scale, liked
        The lowest and highest rating, and the lowest that counts as liking an item.
    factors, regularization
        The number of latent factors, and the penalty on them.
    factor_curve, regularization_curve : DataFrame
        Training and validation RMSE against each of those.
    """

    exported = (
        "rows", "users", "items", "columns", "scale", "liked", "incomplete", "repeated", "in_time",
        "factors", "regularization", "evaluation", "factor_curve", "regularization_curve",
    )  # fmt: skip

    def __init__(self, intake: RatingTable, titles: np.ndarray | None, settings: TrainingSettings) -> None:
        self.training = Training(intake.ratings, settings)
        factorization = self.training.factorization
        names = np.array([intake.columns["user"], intake.columns["item"]], dtype=object)
        self._rater = RatingModel(factorization, intake.users, intake.items, titles, names)
        self.rows, (self.users, self.items) = len(intake.ratings), intake.ratings.shape
        self.columns, self.incomplete, self.repeated = intake.columns, intake.incomplete, intake.repeated
        self._times = intake.times
        self.scale, self.liked = (factorization.lowest, factorization.highest), settings.liked
        self.factors = factorization.factors
        self.regularization = settings.regularization or factorization.regularization

    def predict(self, users: Any, items: Any) -> np.ndarray:
        """The rating of each pair, within the scale. `users` may be a new person's ratings as {item: rating}."""
        return self._rater.predict(users, items)

    def top(self, user: Any, n: int = 10) -> pd.DataFrame:
        """The best items that `user` has not rated. `user` is an id, or a new person's ratings as {item: rating}."""
        return self.model.top(user, n)

    def top_for_all(self, n: int = 10) -> pd.DataFrame:
        """Every known user's list, as rows of `user`, `rank`, `item` and `score`."""
        return self.model.top_for_all(n)

    def similar(self, item: Any, n: int = 10) -> pd.DataFrame:
        """The items most like `item`, which is an id or a title."""
        return self.model.similar(item, n)

    @cached_property
    def model(self) -> Recommender:
        """All that `predict`, `top` and `similar` need, in the form that `trynext.save_model` saves."""
        nobody = sparse.csr_array((1, self.items), dtype=np.float32)
        rated = sparse.vstack([self.training.ratings.matrix(), nobody], format="csr")
        return Recommender(**vars(self._rater), ranker=self.training.ranker, rated=rated, cut=self.training.cut)

    @cached_property
    def measured(self) -> RecommenderEvaluation:
        return evaluate(self.training.ratings, self.training.settings, self._times)

    @property
    def in_time(self) -> bool:
        """Whether the evaluation is on the latest ratings, and not on random ones."""
        return self.measured.in_time

    @property
    def evaluation(self) -> pd.DataFrame:
        """Held-out figures beside the baselines: `job`, `model`, `metric`, `value`, `low` and `high`."""
        return self.measured.table

    @property
    def factor_curve(self) -> pd.DataFrame:
        return pd.DataFrame(self.training.by_factors, columns=["factors", "train", "validation"])

    @property
    def regularization_curve(self) -> pd.DataFrame:
        return pd.DataFrame(self.training.by_regularization, columns=["regularization", "train", "validation"])

    def page(self) -> Page:
        sizes = f"{count(self.rows, 'rating')} · {count(self.users, 'user')} · {count(self.items, 'item')}"
        blocks: list[Block] = [_lead(self)]
        if "rating" in self.measured.gains:
            blocks.append(Section("Predicting ratings", _job(self, "rating", "rmse", "Lower is better.")))
        if "ranking" in self.measured.gains:
            meaning = f"Precision is the share of a top {LIST_LENGTH} that the user went on to choose"
            meaning += f" and rate {self.liked:g} or more." if _is_rated(self) else "."
            blocks.append(Section("Ranking items", _job(self, "ranking", "precision", meaning)))
        blocks += [Section("How it was fitted", [Items(_facts(self)), *_curves(self)]), _examples(self)]
        return Page("Recommendations", sizes, blocks)


def _is_rated(result: Recommendations) -> bool:
    return result.scale[0] < result.scale[1]


def _lead(result: Recommendations) -> Lead:
    measured, sentences, clear = result.measured, [], []
    for job, (rival, gain) in measured.gains.items():
        if job == "rating":
            ours, theirs = (number(measured.value(model, "rmse")) for model in (OURS, rival))
            sentence = f"Held-out ratings are predicted with an RMSE of {ours}, against {theirs} for {MODELS[rival]}"
        else:
            ours, theirs = (percent(measured.value(model, "precision")) for model in (OURS, rival))
            items = "liked " * _is_rated(result) + "held-out items"
            sentence = f"{ours} of a top {LIST_LENGTH} are {items}, against {theirs} for {MODELS[rival]}"
        clear.append(gain.low > 0)
        sentences.append(
            sentence + ("." if clear[-1] else ", which is worse." if gain.high < 0 else ", which is no clear gain.")
        )
    if measured.in_time:
        sentences.append(f'The held-out ratings are the latest by "{result.columns["time"]}".')
        if measured.newcomers >= MANY_NEWCOMERS:
            sentences.append(f"{percent(measured.newcomers)} of them are from new users, whose tastes cannot be known.")
    elif "time" in result.columns:
        sentences.append(
            f'Too many ratings share one "{result.columns["time"]}" to hold out the latest, so these figures are from '
            "random ones, and may flatter."
        )
    if not any(clear):
        advice = "These data show no personal tastes to learn; more ratings from each user may."
        if measured.in_time:
            advice = "Earlier ratings do not clearly predict later ones. "
            advice += f"To test on random ratings, pass {keyword('time', False)}."
        return Lead("No better than the baselines", " ".join([*sentences, advice]), "warn")
    label = "Better than the baselines" if all(clear) else "Better at one job of two"
    return Lead(label, " ".join(sentences), "good" if all(clear) else "note")


def _job(result: Recommendations, job: str, metric: str, meaning: str) -> list[Block]:
    rows = result.evaluation[result.evaluation["job"] == job]
    main = rows[rows["metric"] == metric]
    models = [MODELS[model] for model in main["model"]]
    wide = {METRICS[name]: part["value"].to_numpy() for name, part in rows.groupby("metric", sort=False)}
    rival, gain = result.measured.gains[job]
    bars = Bars(models, main["value"], main["low"], main["high"])
    caption = f"The gain in {METRICS[metric]} over {MODELS[rival]} is {gain.signed()}."
    return [
        Table(pd.DataFrame({"": models, **wide}), meaning),
        Chart(f"Held-out {METRICS[metric]}", caption, [bars], x_label=METRICS[metric]),
    ]


def _facts(result: Recommendations) -> list[str]:
    settings, ranker = result.training.settings, result.model.ranker
    facts = ["Columns: " + ", ".join(f'{role} is "{name}"' for role, name in result.columns.items()) + "."]
    if result.incomplete:
        facts.append(f"Set aside: {count(result.incomplete, 'row')} without a user, an item or a rating.")
    if result.repeated:
        which = "last" if "time" not in result.columns else "latest" if "rating" in result.columns else "earliest"
        facts.append(f"Set aside: {count(result.repeated, 'repeated rating')}. The {which} row for a pair counts.")
    if _is_rated(result):
        how = "as asked" if settings.factors is not None else "chosen on random validation ratings"
        scale = f"{result.scale[0]:g} to {result.scale[1]:g}"
        facts.append(f"Ratings: {count(result.factors, 'factor')}, {how}. Predictions stay within {scale}.")
    facts.append(
        f"Ranking: {count(len(ranker.shrinkage), 'pattern')} of choice, with a ridge penalty of {ranker.penalty:,.0f}."
        + (f" Choosing an item weighs {percent(ranker.blend)}, and liking it the rest." if _is_rated(result) else "")
    )
    held_out = count(result.measured.held_out, "later rating" if result.in_time else "random rating")
    return [*facts, f"The figures come from a separate fit that never saw {held_out}. The final model uses them all."]


def _curves(result: Recommendations) -> list[Block]:
    if not _is_rated(result):
        return []
    curve = result.factor_curve
    steps, errors = curve["factors"].astype(str), curve.set_index("factors")["validation"]
    caption = f"Validation RMSE is {number(errors[0])} with no factors and {number(errors[result.factors])} as fitted."
    if errors.index[-1] > result.factors:
        caption += f" Going on to {errors.index[-1]} gained less than {percent(WORTHWHILE)}, or than luck might."
    lines = [Line(steps, curve[part], part) for part in ("train", "validation")]
    charts: list[Block] = [
        Chart("Number of factors", caption, [*lines, Rule("fitted", x=str(result.factors))], "factors", "RMSE")
    ]
    if len(curve := result.regularization_curve):
        best = curve.loc[curve["validation"].idxmin()]
        how = "given" if result.training.settings.regularization else "learned from the ratings, on average,"
        caption = (
            f"The best fixed penalty is {best['regularization']:g}, with a validation RMSE of "
            f"{number(best['validation'])}. The penalty {how} is {result.regularization:.3g}."
        )
        lines = [Line(curve["regularization"], curve[part], part) for part in ("train", "validation")]
        marks: list[Mark] = [*lines, Rule("fitted", x=result.regularization)]
        charts.append(Chart("Regularization", caption, marks, "penalty on the factors", "RMSE", log_x=True))
    return charts


def _examples(result: Recommendations) -> Section:
    model = result.model
    item = int(model.ranker.popularity.argmax())
    user = model.users.labels[np.argsort(np.diff(model.rated.indptr)[:-1])[result.users // 2]]
    name = (model.items.keys if model.titles is None else model.titles)[item]
    blocks: list[Block] = [
        Text("Lists leave out what the user has already rated."),
        Table(model.top(user, 5), f'For "{user}", a user with a typical number of ratings'),
        Table(model.top({}, 5), "For someone with no ratings yet"),
        Table(model.similar(model.items.labels[item], 5), f'Most like "{name}", the most rated item'),
    ]
    return Section("Examples", blocks, report_only=True)
