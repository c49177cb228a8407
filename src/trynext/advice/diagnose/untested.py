"""Important trials that have no score. While there are any, a model is not called healthy."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from trynext.advice.remedies.optimizer import unfinished
from trynext.advice.remedies.portfolio import more_rivals
from trynext.advice.search.remedy import Attempt, Remedy
from trynext.advice.search.state import TOO_SLOW, Search
from trynext.advice.steps import WORTHWHILE, complexity
from trynext.analyses.audit.result import TRAINED_MODEL, Audit
from trynext.display.words import listing, number
from trynext.keywords import keyword

# The grade of complexity of boosting, forests, networks and kernel models, which can follow any pattern.
_FLEXIBLE = 3


@dataclass(frozen=True)
class Untested:
    """Trials that would have settled the verdict and have no score, and how to get an answer."""

    what: str
    way_out: str

    def __str__(self) -> str:
        return f"{self.what}. {self.way_out}"


def untested(search: Search, confirmed: Sequence[Attempt]) -> list[Untested]:
    found = [*filter(None, [missing_rivals(search), missing_optimizers(search)]), *_unconfirmed_leader(search)]
    if not found and not confirmed:
        return [
            Untested("No remedy could be scored on all rows", _way_out(search, list(search.confirmed), _own_rivals()))
        ]
    return found


def missing_new_rows(audit: Audit) -> list[Untested]:
    """A model that may have been trained on these rows beats its rivals here, whatever its faults."""
    if not audit.evidence[TRAINED_MODEL].doubt:
        return []
    way_out = (
        "Pass it unfitted, or use evaluate on rows that it was not trained on. "
        f"If it never saw these rows, use {keyword('keep', ['leak'])}, which also turns off the search for "
        "leaking columns."
    )
    return [Untested("The model may already have been trained on the rows that it is scored on", way_out)]


def scored(search: Search, wanted: Callable[[Remedy], bool]) -> list[Remedy]:
    """The remedies of this sort that have a score, and did not fail later on more rows."""
    failed = {remedy for remedy, each in search.confirmed.items() if not (each.outcome.ok or each.outcome.skipped)}
    ran = (remedy for remedy, each in (*search.screened.items(), *search.confirmed.items()) if each.outcome.ok)
    return [remedy for remedy in ran if wanted(remedy) and remedy not in failed]


def proposed(search: Search, wanted: Callable[[Remedy], bool]) -> list[Remedy]:
    return [remedy for remedy in (*search.screened, *search.too_slow) if wanted(remedy)]


def missing_rivals(search: Search) -> Untested | None:
    """Most of the other models that could have beaten this one must have a score."""
    sparse = bool(search.matrix and search.matrix.sparse)

    def contends(remedy: Remedy) -> bool:
        if remedy.yours:
            return not search.keeps_model(remedy)
        # On sparse columns, such as word counts, linear models are the ones to beat.
        return remedy.rival and (sparse or complexity(remedy.estimator) >= _FLEXIBLE)

    ran = scored(search, contends)
    topics = {remedy.topic for remedy in ran}
    missing = [remedy for remedy in proposed(search, contends) if remedy.topic not in topics and not remedy.yours]
    if any(remedy.yours for remedy in ran):
        return None
    if more_rivals in search.not_asked:
        return Untested("The time ran out before most other kinds of model were tried", more_time())
    if topics and len({remedy.topic for remedy in missing}) <= len(topics):
        return None
    if not missing:
        return Untested("No other kind of model could be built for these rows", _own_rivals())
    what = f"Models that could have beaten it have no score: {_with_reason(search, missing)}"
    return Untested(what, _way_out(search, missing, _own_rivals()))


def missing_optimizers(search: Search) -> Untested | None:
    """A fit that may have stopped early must have been compared with a longer one."""
    longer = proposed(search, lambda remedy: remedy.kind == "train_longer")
    if scored(search, lambda remedy: remedy.kind in ("train_longer", "change_optimizer")):
        return None
    way_out = f"Pass the same model with more iterations as a candidate ({keyword('candidates')})."
    if longer:
        what = f"Its training may have stopped early, and there is no score for {_with_reason(search, longer)}"
        return Untested(what, _way_out(search, longer, way_out))
    if unfinished(search) and not scored(search, lambda remedy: remedy.yours and search.keeps_model(remedy)):
        return Untested("Its training may have stopped early, and no setting is known that makes it go on", way_out)
    return None


def _unconfirmed_leader(search: Search) -> Iterator[Untested]:
    """The best remedy on the screening folds, if it was far ahead there and has no score on more rows."""
    for leader in search.leaders()[:1]:
        later = (search.rescreened | search.confirmed).get(leader.remedy)
        ahead = leader.gain.value >= WORTHWHILE * leader.reference.shortfall and leader.gain.estimate().low > 0
        if ahead and not (later and later.outcome.ok):
            gain, remedies = number(leader.gain.value, "+", search.start.score), [leader.remedy]
            what = f"A gain of {gain} on some rows could not be confirmed on all: {_with_reason(search, remedies)}"
            yield Untested(what, _way_out(search, remedies, "Diagnose a sample of the rows."))


def more_time() -> str:
    return f"Give a larger time limit ({keyword('budget')})."


def _own_rivals() -> str:
    candidates = keyword("candidates")
    return f"Pass models that can read these rows as candidates ({candidates}), or give the rows as a table of columns."


def _last_attempt(search: Search, remedy: Remedy) -> Attempt | None:
    return search.confirmed.get(remedy) or search.screened.get(remedy)


def _with_reason(search: Search, remedies: Sequence[Remedy]) -> str:
    attempt = _last_attempt(search, remedies[0])
    reason = (attempt and attempt.outcome.error) or TOO_SLOW
    return f"{listing(dict.fromkeys(remedy.topic for remedy in remedies))} ({reason.rstrip('.')})"


def _way_out(search: Search, remedies: Sequence[Remedy], after_a_failure: str) -> str:
    if any((attempt := _last_attempt(search, each)) and attempt.outcome.skipped for each in remedies):
        return more_time()
    if remedies and all(each in search.too_slow for each in remedies):
        return f"Pass them as candidates ({keyword('candidates')}), which always run, or diagnose a sample of the rows."
    return after_a_failure
