"""Says what a remedy is in plain words: the idea, and why it helps this model. Its settings stay in its title."""

from typing import NamedTuple

from trynext.advice.search.remedy import BLEND, ENCODER, TERMS, THRESHOLD, Remedy
from trynext.advice.search.view import SearchView
from trynext.introspection.aliases import is_booster, settings_in_effect
from trynext.introspection.families import Hyperparameter, TrainingInput, family_of
from trynext.pipelines.parts import Estimator, core

# A model is said to fit its training rows better than new ones if that gap is this share of its error.
_WIDE_GAP = 0.25
_OVERFITS = "Yours fits its own rows far better than new ones"


class Idea(NamedTuple):
    words: str
    reason: str


_BY_KIND = {
    "fewer_features": Idea("Use fewer columns", "Fewer columns hold less noise to follow."),
    "regularize_more": Idea("Make the model simpler", "This leaves less room to follow noise."),
    "regularize_less": Idea("Make the model more flexible", "Its settings keep it from fitting the whole pattern."),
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
    THRESHOLD: Idea("Move the decision threshold", "The usual one weighs the two mistakes otherwise than your score."),
    TERMS: Idea("Add a few readable terms", "Each is a formula of your columns that the model does not find alone."),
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
# For groups of hyperparameters, the most telling first: the words for a simpler model, and for a more flexible one.
_DIRECTIONS = {
    "num_leaves max_leaf_nodes max_leaves max_depth depth ccp_alpha": ("Use smaller trees", "Use larger trees"),
    "min_samples_leaf min_samples_split min_child_samples min_child_weight": ("Use smaller trees", "Use larger trees"),
    "n_estimators iterations max_iter": ("Use fewer trees", "Use more trees"),
    "n_neighbors": ("Average over more neighbors", "Average over fewer neighbors"),
    "hidden_layer_sizes": ("Use a smaller network", "Use a larger network"),
    "C alpha reg_alpha reg_lambda l2_leaf_reg l2_regularization": ("Regularize more", "Regularize less"),
    "max_features": ("Show each split fewer columns", "Show each split more columns"),
    "learning_rate": ("Learn in smaller steps", "Learn in larger steps"),
}


def idea_of(search: SearchView, remedy: Remedy) -> Idea:
    if remedy.yours:
        return Idea(remedy.title, "It is your own idea, tried on the same rows as the others.")
    idea = _idea(search, remedy)
    return idea._replace(words=f"{idea.words}, fitted to your score") if remedy.also_objective else idea


def _idea(search: SearchView, remedy: Remedy) -> Idea:
    if remedy.topic in _BY_TOPIC:
        return _BY_TOPIC[remedy.topic]
    if remedy.topic.startswith(ENCODER):
        return Idea(f"Use {remedy.topic}", "It brings what it learned from far more examples than you have.")
    if remedy.kind not in _BY_KIND:
        verb = "Use" if search.keeps_model(remedy) else "Switch to"
        return Idea(f"{verb} {remedy.topic}", _why_this_family(search, remedy.estimator))
    words, reason = _BY_KIND[remedy.kind]
    if remedy.kind in ("regularize_more", "regularize_less"):
        words = _retuning(search, remedy) or words
    elif remedy.kind in ("more_features", "fewer_features") and search.problem.text_length:
        words = "Read the text another way" if search.matrix and search.matrix.sparse else words
    against_noise = remedy.kind in ("regularize_more", "fewer_features", "ensemble")
    return Idea(words, f"{_OVERFITS}. {reason}" if against_noise and _overfits(search) else reason)


def _overfits(search: SearchView) -> bool:
    return search.train_gap >= _WIDE_GAP * search.error > 0


def _retuning(search: SearchView, remedy: Remedy) -> str | None:
    """Words for the most telling hyperparameter that moves the way that the whole remedy does."""
    simpler = remedy.kind == "regularize_more"
    data = TrainingInput(search.problem.rows, search.problem.width)
    moved = set()
    for each in search.family.hyperparameters if search.family else ():
        before, after = (_flexibility(each, model, data) for model in (search.model, remedy.estimator))
        if after < before if simpler else after > before:
            moved.add(each.name)
    pair = next((pair for names, pair in _DIRECTIONS.items() if moved & set(names.split())), None)
    if pair and search.family_name == "tree":
        pair = "Use a smaller tree", "Use a larger tree"
    return pair[0 if simpler else 1] if pair else None


def _flexibility(hyperparameter: Hyperparameter, estimator: Estimator, data: TrainingInput) -> float:
    model = core(estimator)
    settings = settings_in_effect(model)
    value = settings.get(hyperparameter.name, hyperparameter.free)
    unset = not hyperparameter.applies(settings) or (value is None and is_booster(model))
    return hyperparameter.flexibility(hyperparameter.free if unset else value, data)


def _why_this_family(search: SearchView, estimator: Estimator) -> str:
    family = family_of(estimator)
    if family and search.family:
        if search.family.name == "linear" and family.complexity > search.family.complexity:
            return "It can follow curves and interactions, which a linear model cannot."
        if search.family.name == "tree" and family.name in ("forest", "boosting"):
            return "Many trees together are both steadier and finer than one."
        if family.name == "linear" and search.family.name != "linear" and _overfits(search):
            return f"{_OVERFITS}. A linear model follows less noise."
    if _overfits(search):
        return f"{_OVERFITS}. This one carries over better."
    return "It suits the pattern in these rows better than yours."
