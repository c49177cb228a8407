"""Says what a remedy is in plain words: the idea, and why it helps this model. Its settings stay in its title."""

from typing import NamedTuple

from trynext.advice.search.remedy import BLEND, ENCODER, TERMS, THRESHOLD, Remedy
from trynext.advice.search.view import SearchView
from trynext.introspection.aliases import is_booster, settings_in_effect
from trynext.introspection.families import Hyperparameter, TrainingInput, family_of
from trynext.models.forecasting import forecasts
from trynext.pipelines.parts import Estimator, core

# A model is said to fit its training rows better than new ones if that gap is this share of its error.
_WIDE_GAP = 0.25


class Idea(NamedTuple):
    words: str
    reason: str


_BY_KIND = {
    "fewer_features": Idea("Use fewer columns", "Weak columns give the model noise to follow."),
    "ensemble": Idea("Average more models", "An average cancels out much of the noise."),
    "augment": Idea("Train on distorted copies too", "They teach the model which changes do not matter."),
    "more_features": Idea("Add derived columns", "They spell out a pattern that the model does not find by itself."),
    "train_longer": Idea("Train for longer", "The fit stops while it is still improving."),
    "change_optimizer": Idea("Use another optimizer", "Yours does not reach the best fit of this model."),
    "scale_features": Idea("Put the columns on one scale", "This model gives most weight to the widest columns."),
    "change_objective": Idea("Fit the model to your score", "It was trained to minimize a different loss."),
    "transform_target": Idea("Predict the target's logarithm", "A few large values dominate the fit as it is."),
    "fix_labels": Idea("Train without the misleading rows", "They pull the model away from the other rows."),
    "drop_columns": Idea("Drop the id columns", "An id says nothing about a new row."),
}
_BY_TOPIC = {
    BLEND: Idea("Blend several models", "They err on different rows, so their average errs less."),
    THRESHOLD: Idea("Move the decision threshold", "Your score weighs the two mistakes unlike the usual threshold."),
    TERMS: Idea("Add a few readable terms", "These formulas of your columns spell out what the model misses."),
    "polynomial features": Idea("Add powers and products of columns", "They let the model follow curves."),
    "splines": Idea("Let each column's effect curve", "As it is, the model misses the bends in some columns."),
    "kernel features": Idea("Add curves and interactions", "A linear model cannot follow them without such columns."),
    "a linear score": Idea("Add a weighted sum of the columns", "Trees need many splits to imitate one."),
    "a learned distance": Idea("Learn which columns matter", "As it is, columns that say little count like the rest."),
    "a kernel score": Idea("Add a smooth score of the columns", "A tree needs many splits to imitate one."),
    "a learned distance and a score": Idea("Learn which rows are alike", "As it is, every column counts the same."),
    "ratios": Idea("Add ratios of columns", "The model can only approximate a ratio from its parts."),
    "date parts": Idea("Add the month, weekday and hour", "The target follows the calendar."),
    "lags": Idea("Add the target's recent past", "Earlier values say much about the next one."),
    "only the latest rows": Idea("Train on recent rows only", "Older rows follow a pattern that has since changed."),
    "an average with your model": Idea("Average a forecaster with your model", "They err in different periods."),
    "the naive forecast": Idea("Use the naive forecast", "Repeating an earlier value beats your model."),
    "class weights": Idea("Weigh the classes", "Your score cares more about the rare class than the fit does."),
    "calibration": Idea("Calibrate the probabilities", "As they are, they do not match how often things happen."),
}
_SMALLER_TREES = Idea("Use smaller trees", "Leaves with more rows in them cannot memorize single ones.")
_LARGER_TREES = Idea("Use larger trees", "As it is, the splitting stops short of the pattern.")
_OF_ONE_TREE = {_SMALLER_TREES: "Use a smaller tree", _LARGER_TREES: "Use a larger tree"}
_TOO_FREE, _TOO_TIGHT = "This leaves less room to follow noise.", "Its settings keep it from fitting the whole pattern."
# For groups of hyperparameters, the most telling first: the idea of a simpler model, and of a more flexible one.
_DIRECTIONS = {
    "num_leaves max_leaf_nodes max_leaves max_depth depth ccp_alpha": (_SMALLER_TREES, _LARGER_TREES),
    "min_samples_leaf min_samples_split min_child_samples min_child_weight": (_SMALLER_TREES, _LARGER_TREES),
    "n_estimators iterations max_iter": (
        Idea("Use fewer trees", "The later ones mostly fit noise."),
        Idea("Use more trees", "The fit is still improving at the last one."),
    ),
    "n_neighbors": (
        Idea("Average over more neighbors", "The noise of a few rows then counts less."),
        Idea("Average over fewer neighbors", "Distant rows blur the pattern."),
    ),
    "hidden_layer_sizes": (Idea("Use a smaller network", _TOO_FREE), Idea("Use a larger network", _TOO_TIGHT)),
    "C alpha reg_alpha reg_lambda l2_leaf_reg l2_regularization": (
        Idea("Regularize more", "A stronger penalty leaves less room to follow noise."),
        Idea("Regularize less", "The penalty keeps it from fitting the whole pattern."),
    ),
    "max_features": (
        Idea("Show each split fewer columns", "No few columns can then dominate the fit."),
        Idea("Show each split more columns", "As it is, many splits miss the columns that matter."),
    ),
    "gamma": (Idea("Use a wider kernel", _TOO_FREE), Idea("Use a narrower kernel", _TOO_TIGHT)),
    "learning_rate": (Idea("Learn in smaller steps", _TOO_FREE), Idea("Learn in larger steps", _TOO_TIGHT)),
}
_OTHER_SETTINGS = Idea("Change the model's settings", "These suit your rows better than the ones that it has.")
_OTHER_TEXT = Idea("Read the text another way", "The model then counts other words, or parts of words.")


def idea_of(search: SearchView, remedy: Remedy) -> Idea:
    if remedy.yours:
        return Idea(remedy.title, "It is your own idea, tried on the same rows as the others.")
    idea = _idea(search, remedy)
    return idea._replace(words=f"{idea.words}, tuned to your score") if remedy.also_objective else idea


def _idea(search: SearchView, remedy: Remedy) -> Idea:
    if remedy.topic in _BY_TOPIC:
        return _BY_TOPIC[remedy.topic]
    if remedy.topic.startswith(ENCODER):
        return Idea(f"Use {remedy.topic}", "It brings what it learned from far more examples than you have.")
    if remedy.kind in ("regularize_more", "regularize_less") or (remedy.topic == "tuning" and remedy.also_objective):
        return _retuning(search, remedy) or _OTHER_SETTINGS
    if remedy.kind not in _BY_KIND or (remedy.rival and not search.keeps_model(remedy)):
        verb = "Use" if search.keeps_model(remedy) else "Switch to"
        return Idea(f"{verb} {remedy.topic}", _why_this_family(search, remedy.estimator))
    if remedy.kind == "change_objective" and remedy.also_objective:
        return Idea(f"Use {remedy.topic}", _BY_KIND[remedy.kind].reason)
    reads_text = search.problem.text_length and search.matrix and search.matrix.sparse
    return _OTHER_TEXT if reads_text and remedy.kind in ("more_features", "fewer_features") else _BY_KIND[remedy.kind]


def _overfits(search: SearchView) -> bool:
    return search.train_gap >= _WIDE_GAP * search.error > 0


def _retuning(search: SearchView, remedy: Remedy) -> Idea | None:
    """The idea of the most telling hyperparameter that moves the way that the whole remedy does."""
    simpler = remedy.kind == "regularize_more"
    data = TrainingInput(search.problem.rows, search.problem.width)
    moved = set()
    for each in search.family.hyperparameters if search.family else ():
        before, after = (_flexibility(each, model, data) for model in (search.model, remedy.estimator))
        if after < before if simpler else after > before:
            moved.add(each.name)
    pair = next((pair for names, pair in _DIRECTIONS.items() if moved & set(names.split())), None)
    idea = pair[0 if simpler else 1] if pair else None
    if idea and search.family_name == "tree":
        return idea._replace(words=_OF_ONE_TREE.get(idea, idea.words))
    return idea


def _flexibility(hyperparameter: Hyperparameter, estimator: Estimator, data: TrainingInput) -> float:
    model = core(estimator)
    settings = settings_in_effect(model)
    value = settings.get(hyperparameter.name, hyperparameter.free)
    unset = not hyperparameter.applies(settings) or (value is None and is_booster(model))
    return hyperparameter.flexibility(hyperparameter.free if unset else value, data)


def _why_this_family(search: SearchView, estimator: Estimator) -> str:
    family = family_of(estimator)
    if forecasts(estimator) and not forecasts(search.model):
        return "It uses the target's recent past, which says much about its next value."
    if family and search.family:
        if search.family.name == "linear" and family.complexity > search.family.complexity:
            return "It can follow curves and interactions, which a linear model cannot."
        if search.family.name == "tree" and family.name in ("forest", "boosting"):
            return "Many trees together are both steadier and finer than one."
        if family.complexity < search.family.complexity and _overfits(search):
            return "It is simpler than yours, so it follows less of the noise."
        if search.family.name in ("neighbors", "svm") and family.name in ("tree", "forest", "boosting"):
            return "Trees pick the columns that matter, where a distance counts them all."
    if _overfits(search):
        return "More of what it learns carries over to new rows."
    return "It suits the pattern in these rows better than yours."
