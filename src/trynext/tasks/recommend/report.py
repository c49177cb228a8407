"""The page for a recommender."""

import numpy as np
import pandas as pd

from trynext.display.blocks import Block, Items, Lead, Page, Section, Table, Text
from trynext.display.charts import Bars, Chart, Line, Mark, Rule
from trynext.display.words import count, number, percent
from trynext.keywords import keyword
from trynext.tasks.recommend.evaluation import LIST_LENGTH, OURS
from trynext.tasks.recommend.factorization import WORTHWHILE

MODELS = {OURS: "this recommender", "bias": "average ratings", "mean": "the overall mean", "popularity": "popularity"}
METRICS = {"rmse": "RMSE", "mae": "MAE", "precision": "precision", "recall": "recall", "ndcg": "NDCG"}
MANY_NEWCOMERS = 0.1


def page(result: "Recommendations") -> Page:
    sizes = f"{count(result.rows, 'rating')} · {count(result.users, 'user')} · {count(result.items, 'item')}"
    blocks: list[Block] = [_lead(result)]
    if "rating" in result.measured.gains:
        blocks.append(Section("Predicting ratings", _job(result, "rating", "rmse", "Lower is better.")))
    if "ranking" in result.measured.gains:
        meaning = f"Precision is the share of a top {LIST_LENGTH} that the user went on to choose"
        meaning += f" and rate {result.liked:g} or more." if _is_rated(result) else "."
        blocks.append(Section("Ranking items", _job(result, "ranking", "precision", meaning)))
    blocks += [Section("How it was fitted", [Items(_facts(result)), *_curves(result)]), _examples(result)]
    return Page("Recommendations", sizes, blocks)


def _is_rated(result: "Recommendations") -> bool:
    return result.scale[0] < result.scale[1]


def _lead(result: "Recommendations") -> Lead:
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


def _job(result: "Recommendations", job: str, metric: str, meaning: str) -> list[Block]:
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


def _facts(result: "Recommendations") -> list[str]:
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


def _curves(result: "Recommendations") -> list[Block]:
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


def _examples(result: "Recommendations") -> Section:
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
