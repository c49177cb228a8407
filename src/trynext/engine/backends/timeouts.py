"""Bounds how long a job could take. A job with no bound needs a worker and a timeout, so that it can be stopped."""

from collections.abc import Iterable
from math import inf

from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_selection import SelectKBest, SelectPercentile, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import SVC, SVR

from trynext.engine.jobs import Job
from trynext.engine.trial import Trial
from trynext.introspection.families import family_of_class
from trynext.pipelines.parts import Estimator, is_estimator, is_wrapper, parts
from trynext.problem.metrics.standard import Scorer
from trynext.problem.problem import Problem

# A job's time is estimated from its final model alone. That is safe with these steps, whose time is about linear in
# the size of their input.
_LIGHT_MODULES = (
    "trynext.",
    "sklearn.pipeline",
    "sklearn.compose",
    "sklearn.preprocessing",
    "sklearn.feature_extraction",
)
_LIGHT_STEPS = (SimpleImputer, PCA, TruncatedSVD, SelectKBest, SelectPercentile, VarianceThreshold)
# The estimate assumes about this many iterations. On unscaled columns a solver can run to `max_iter` instead.
_USUAL_ITERATIONS = {"linear": 20, "network": 400}
# libsvm has no limit on iterations. With another kernel or a larger C it can take hours on a few hundred rows.
_SAFE_C = 1_000
_SAFE_SVM_FACTOR = 10


def worst_seconds(problem: Problem, jobs: Iterable[Job]) -> dict[Job, float]:
    """Infinite where nothing bounds the time, as for the user's own code."""
    factors: dict[Trial, float] = {}
    worst = {}
    for job in jobs:
        if runs_own_code(problem, job):
            worst[job] = inf
            continue
        for trial in job.trials:
            if trial not in factors:
                factors[trial] = max(map(_factor, filter(is_estimator, parts(trial.estimator))))
        factor = max(factors[trial] for trial in job.trials)
        worst[job] = inf if factor == inf else factor * job.seconds
    return worst


def runs_own_code(problem: Problem, job: Job) -> bool:
    """A scorer can hide a function of the user's inside an object of scikit-learn's."""
    return not job.familiar or (isinstance(problem.metric, Scorer) and problem.metric.best is None)


def _factor(part: Estimator) -> float:
    """How many times longer than its estimate a job with this part can take."""
    if isinstance(part, SVC | SVR):
        return _SAFE_SVM_FACTOR if part.kernel == "rbf" and _number(part.C) <= _SAFE_C else inf
    if family := family_of_class(type(part)):
        usual = _USUAL_ITERATIONS.get(family.name)
        return max(1, _number(getattr(part, "max_iter", 0)) / usual) if usual else 1
    light = type(part).__module__.startswith(_LIGHT_MODULES) and not isinstance(part, PolynomialFeatures)
    return 1 if light or type(part) in _LIGHT_STEPS or is_wrapper(part) else inf


def _number(setting: object) -> float:
    """A setting that is no number makes the fit fail at once."""
    return setting if isinstance(setting, int | float) else 0
