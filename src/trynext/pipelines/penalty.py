"""The λ of logistic regression. scikit-learn calls it `alpha` from 1.10 on, and takes `C` = 1 / λ before that."""

from math import inf

from sklearn.linear_model import LogisticRegression

from trynext.pipelines.parts import Estimator

_DEFAULT = LogisticRegression()


def uses_alpha(model: Estimator) -> bool:
    """On a release that has both, a model whose user set `C` goes on using that."""
    unset = getattr(model, "C", "deprecated") == "deprecated"
    return isinstance(model, LogisticRegression) and hasattr(_DEFAULT, "alpha") and unset


def penalty_of(model: Estimator) -> float:
    return float(model.alpha if uses_alpha(model) else 1 / model.C)


def penalty_setting(alpha: float, like: Estimator = None) -> dict[str, float]:
    """The keyword for this λ, as `like` spells it if that is a logistic regression."""
    if uses_alpha(like if isinstance(like, LogisticRegression) else _DEFAULT):
        return {"alpha": float(f"{alpha:.12g}")}
    return {"C": float(f"{1 / alpha:.12g}") if alpha else inf}
