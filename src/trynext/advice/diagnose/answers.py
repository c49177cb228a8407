"""The first screen of a report: how good the model is, what is wrong with it, and what to do now."""

from trynext.advice.diagnose.verdict import VERDICTS
from trynext.analyses.finding import Finding
from trynext.display.blocks import Items, Lead, Section, Tone
from trynext.problem.dataset import Dataset
from trynext.problem.stats.estimate import Estimate

# What each score means, for a reader who has not met it.
_MEANINGS = {
    "roc_auc": "the chance that it ranks a row of {positive} above a row of the other class",
    "average_precision": "how many of its top rows are {positive}, averaged over the lengths of that list",
    "accuracy": "the share of the rows that it gets right",
    "balanced_accuracy": "the share of each class that it gets right, averaged over the classes",
    "precision": "the share of its {positive} answers that are right",
    "recall": "the share of the rows of {positive} that it finds",
    "f1": "a mean of how many rows of {positive} it finds and how many of those answers are right",
    "r2": "the share of the target's variance that it explains",
    "neg_mean_absolute_error": "its average miss",
    "neg_mean_absolute_percentage_error": "its average miss, as a share of the true value",
    "neg_root_mean_squared_error": "its typical miss, with large ones counting more",
    "neg_log_loss": "how far its probabilities are from the truth, so lower is better",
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
_WORDS = (
    "Fold: a share of the rows that is held back, to score a model that was trained on the rest. Scores on new rows "
    "are means over the folds.",
    "90% interval: the range that would hold the true figure in nine tables of ten like yours. It follows in brackets.",
    "Error: how far the score is from a perfect one.",
    "Gain: how much better a changed model scores than yours, on the same rows, less its luck.",
    "Luck: the best of many trials looks better than it is, since chance helped to pick it.",
    "Leak: something that helps the score here, and that will not be there when the model is used.",
)
WORDS_USED = Section("Words used here", [Items(_WORDS)], report_only=True, folded=True)


def meaning_of(data: Dataset, score: float) -> str:
    """What the score measures, as words that follow "is", or nothing for one that has no plain meaning."""
    target, meaning = data.target, _MEANINGS.get(data.metric.name, "")
    # Below zero, R² is no share.
    if data.metric.shown(score) < 0 or (target.positive is None and "{positive}" in meaning):
        return ""
    return meaning.format(positive="" if target.positive is None else f'"{target.classes[target.positive]}"')


def how_good(data: Dataset, score: Estimate, baseline: Estimate | None, where: str, *more: str) -> Lead:
    """`where` names the rows that were scored, and `more` are further sentences."""
    metric, meaning = data.metric, meaning_of(data, score.value)
    sentences = [
        f"That is {meaning}." if meaning else "Lower is better." * metric.is_negated,
        f"Allowing for chance, it lies from {metric.shown(score).span()} (a 90% interval).",
    ]
    if baseline:
        worse = ", which is better" * (baseline.value > score.high)
        sentences.append(f"Ignoring every column scores {metric.text_beside(baseline.value, score.value)}{worse}.")
    sentences += more
    label = f"{metric.plain_label[0].upper()}{metric.plain_label[1:]} {metric.text(score.value)} {where}"
    return Lead(label, " ".join(filter(None, sentences)), question="How good is it?")


def what_is_wrong(verdict: str, evidence: str, small: bool = False, heading: str = "") -> Lead:
    """`heading` replaces the verdict's usual one."""
    name = (heading or VERDICTS[verdict]).lower()
    tone: Tone = "good" if verdict == "healthy" else "plain" if small or verdict == "inconclusive" else "warn"
    little = ", but only a little" * small
    label = f"{_FAULTS[verdict]}{little} ({name})" if verdict in _FAULTS else name
    return Lead(f"Verdict: {label}", evidence, tone, "What is wrong?")


def also_wrong(finding: Finding) -> str:
    """A finding that is not the verdict. One that could have been gets the verdict's words."""
    fault = _FAULTS.get(finding.kind) if finding.kind.startswith(("high_", "wrong_")) else None
    return f"{fault.capitalize()}. {finding.summary}" if fault else finding.summary


def what_to_do(action: str, *sentences: str) -> Lead:
    return Lead(action, " ".join(filter(None, sentences)), question="What do I do now?")
