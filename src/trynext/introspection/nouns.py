"""What a sentence calls a model."""

from trynext.introspection.families import family_of
from trynext.pipelines.parts import Estimator, core

_NOUNS = {
    "linear": "a linear model",
    "svm": "an SVM",
    "tree": "a tree",
    "forest": "a forest",
    "boosting": "boosting",
    "bagging": "bagging",
    "neighbors": "nearest neighbors",
    "network": "a network",
    "bayes": "naive Bayes",
    "discriminant": "a quadratic discriminant",
    "kernel": "a kernel model",
    "naive": "the naive forecast",
    "blend": "a blend of models",
    "constant": "a constant",
}


def noun_for(estimator: Estimator) -> str:
    """Its family, such as "a forest". A model of no known family is the user's own, and goes by its class."""
    family = family_of(estimator)
    return _NOUNS.get(family.name if family else "", type(core(estimator)).__name__)
