"""The first screen of a report: how good the model is, what is wrong with it, and what to do now."""

from trynext.advice.diagnose.verdict import VERDICTS
from trynext.display.blocks import Lead, Tone
from trynext.display.words import number
from trynext.problem.metrics.standard import Metric
from trynext.problem.stats.estimate import Estimate

# What each score means, for a reader who has not met it.
_MEANINGS = {
    "roc_auc": "the chance that a positive row is ranked above a negative one",
    "accuracy": "the share of the rows that it gets right",
    "r2": "the share of the target's variance that it explains",
    "neg_mean_absolute_error": "its average miss",
    "neg_root_mean_squared_error": "its typical miss, with large ones counting more",
}
# What each verdict means, where its name is the field's term and does not say.
_FAULTS = {
    "high_variance": "it overfits",
    "high_bias": "it underfits",
    "not_converged": "training stopped too early",
    "wrong_objective": "it was trained for another score",
    "label_noise": "some labels are wrong",
    "data_mismatch": "it meets rows unlike those it learned from",
    "no_signal": "the columns do not predict the target",
    "healthy": "no fault was found",
    "plateau": "these columns cannot reach your goal",
    "inconclusive": "too little evidence to say",
}
# What each verdict calls for, where no step that was tried answers it.
ACTIONS = {
    "high_variance": "Make the model overfit less",
    "high_bias": "Let the model fit more of the pattern",
    "wrong_objective": "Fit the model to your score",
    "dev_overfit": "Get a fresh dev set",
    "data_mismatch": "Find out why the rows differ",
    "label_noise": "Check the suspect labels",
    "no_signal": "Work on the data, not the model",
    "inconclusive": "Get more evidence",
    "plateau": "Find new information",
    "healthy": "Keep your model",
}


def how_good(metric: Metric, score: Estimate, baseline: Estimate | None, where: str, *more: str) -> Lead:
    """`where` names the rows that were scored, and `more` are further sentences."""
    shown = metric.shown(score)
    # Below zero, R² is no share.
    meaning = _MEANINGS.get(metric.name) if shown.value >= 0 else None
    sentences = [
        f"That is {meaning}." if meaning else "Lower is better." if metric.is_negated else "",
        f"Its 90% interval is {shown.span()}.",
        f"Ignoring every column scores {number(metric.shown(baseline.value), beside=score.value)}." if baseline else "",
        *more,
    ]
    label = f"{metric.plain_label[0].upper()}{metric.plain_label[1:]} {metric.text(score.value)} {where}"
    return Lead(label, " ".join(filter(None, sentences)), question="How good is it?")


def what_is_wrong(verdict: str, evidence: str, small: bool = False, heading: str = "") -> Lead:
    """`heading` replaces the verdict's usual one."""
    name = (heading or VERDICTS[verdict]).lower()
    tone: Tone = "good" if verdict == "healthy" else "plain" if small or verdict == "inconclusive" else "warn"
    little = ", but only a little" * small
    label = f"{_FAULTS[verdict]}{little} ({name})" if verdict in _FAULTS else name
    return Lead(f"Verdict: {label}", evidence, tone, "What is wrong?")


def what_to_do(action: str, *sentences: str) -> Lead:
    return Lead(action, " ".join(filter(None, sentences)), question="What do I do now?")
