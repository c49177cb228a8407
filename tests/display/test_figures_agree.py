"""A report's figures are those of its result, and agree with each other. They are read back from the page's text."""

import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.tree import DecisionTreeRegressor

import trynext
from trynext.display.html import fragment
from trynext.display.terminal import as_text

FIGURE = r"([-+]?\d[\d,]*(?:\.\d+)?)"
CV = KFold(5, shuffle=True, random_state=0)


class Words(HTMLParser):
    """The text that a reader sees, on one line."""

    def __init__(self, result):
        super().__init__()
        self.pieces = []
        self.feed(re.sub(r"<(style|svg|pre)\b.*?</\1>", "", fragment(result.page()), flags=re.DOTALL))
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_data(self, data):
        self.pieces.append(data)

    def figures(self, sentence):
        """The figures that stand where `sentence` has "#". Each equals any value that rounds to it."""
        found = re.search(FIGURE.join(map(re.escape, sentence.split("#"))), self.text)
        assert found, f"The report does not say {sentence!r}: {self.text}"
        return [
            pytest.approx(float(text.replace(",", "")), abs=0.501 * 10 ** -len(text.partition(".")[2]))
            for text in found.groups()
        ]


def curved(rows):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    return X, 100 * (X.a**2 + X.b + 0.5 * rng.normal(size=rows))


# On the larger table the answer is settled before the last fold, so the steps run on only some.
@pytest.fixture(scope="module", params=[(400, "mae"), (6_500, "r2")], ids=["all folds", "some folds"])
def diagnosis(request):
    rows, scoring = request.param
    found = trynext.diagnose(Ridge(), *curved(rows), scoring=scoring, n_jobs=1)
    assert (len(found.first.fits) < 5) == (rows > 400)
    return found


def shown(diagnosis, *scores):
    return [-each if diagnosis.scoring.startswith("neg_") else each for each in scores]


def test_the_first_screen_has_the_scores_of_the_result(diagnosis):
    page, step = Words(diagnosis), diagnosis.steps[0]
    X, y = curved(diagnosis.rows)
    folds = [(fold.train, fold.test) for fold in diagnosis.problem.folds]
    (own,) = shown(diagnosis, cross_val_score(Ridge(), X, y, cv=folds, scoring=diagnosis.scoring).mean())
    assert page.figures(" # on rows that it has not seen") == [own]
    assert page.figures("it lies from # to #") == sorted(shown(diagnosis, diagnosis.score.low, diagnosis.score.high))
    assert page.figures("Ignoring every column scores #") == shown(diagnosis, diagnosis.baseline.value)
    assert page.figures("scores # on rows it has seen and # on new") == [*shown(diagnosis, diagnosis.train_score), own]
    ran = len(diagnosis.first.fits)
    sentence = "which scored #" if ran == 5 else f"which scores about #, judging by {ran} of the 5 folds"
    assert page.figures(sentence) == shown(diagnosis, step.score.value)
    assert (f"Measured on {step.measured_on}" in page.text) == (ran < 5)


def test_a_step_scores_the_start_plus_its_gain_and_its_luck(diagnosis):
    step, first = diagnosis.steps[0], diagnosis.first
    share_removed = 1 - first.shortfall / diagnosis.start.on(first.fits).shortfall
    paired = share_removed * diagnosis.start.shortfall
    assert step.score.value == pytest.approx(diagnosis.score.value + paired)
    assert 0.9 * paired < step.gain.value <= paired + 1e-9
    own, stepped = shown(diagnosis, diagnosis.score.value, step.score.value)
    assert diagnosis.scores.loc[0, ["your model", "step 1"]].tolist() == pytest.approx([own, stepped])


def test_each_step_is_shown_with_its_gain_in_the_page_and_the_summary(diagnosis):
    page, summary = Words(diagnosis), " ".join(as_text(diagnosis.page(), width=110).split())
    for step in diagnosis.steps:
        assert page.figures(f"{step.idea} # (# to #)") == [step.gain.value, step.gain.low, step.gain.high]
        assert f"{step.idea} {step.gain.signed(diagnosis.score.value)}" in summary


def test_the_parts_of_the_error_add_up_to_it(diagnosis):
    page, parts = Words(diagnosis), {name: size for name, size in vars(diagnosis.error_budget).items() if size}
    whole = "What causes the MAE of #" if diagnosis.scoring.startswith("neg_") else "What causes the gap of #"
    assert page.figures(whole) == [sum(parts.values())] == [diagnosis.start.shortfall]
    for name, size in parts.items():
        assert page.figures(f"{name} # {'left' if name == 'remaining' else 'from'}") == [size]


def test_a_curve_agrees_with_the_headline_or_says_why_not(diagnosis):
    page = Words(diagnosis)
    if " of the 5 folds. " not in diagnosis.learning_curve.chart().caption:
        scores = shown(diagnosis, diagnosis.train_score, diagnosis.score.value)
        assert page.figures("the model scores # on them and # on new ones") == scores
    own, stepped = (each.outcomes[-1].fits for each in (diagnosis.learning_curve, diagnosis.learning_curve.advised))
    assert (f"Step 1's line is from {len(stepped)} of the folds" in page.text) == (set(own) != set(stepped))
    curve = diagnosis.validation_curve
    at_own_setting = curve.test[list(curve.param_range).index(1)].mean() if 1 in curve.param_range else None
    differs = at_own_setting is not None and at_own_setting != pytest.approx(diagnosis.score.value)
    assert not differs or "its scores differ from those above" in page.text or "Unlike your model" in page.text


def test_twice_the_rows_is_one_figure_and_times_are_called_estimates():
    diagnosis = trynext.diagnose(DecisionTreeRegressor(), *curved(200), cv=CV, n_jobs=1)
    page = Words(diagnosis)
    assert set(re.findall(rf"[Tt]wice the (?:training )?rows \({FIGURE}\)", page.text)) == {"400"}
    (step,) = (each for each in diagnosis.steps if each.kind == "more_data")
    assert page.figures("Twice the training rows would gain about #") == [step.gain.value]
    (share,) = page.figures("which causes #% of its error")
    assert share == 100 * diagnosis.error_budget.variance / diagnosis.start.shortfall
    assert "Times are estimated" in page.text
    assert not re.search(r"\b(fit|predict) \d", page.text)


def test_without_signal_a_model_far_below_the_baseline_is_told_what_helps_it():
    X, y = curved(300)
    diagnosis = trynext.diagnose(DecisionTreeRegressor(), X, y.to_numpy()[::-1], cv=CV, n_jobs=1)
    assert (diagnosis.verdict, diagnosis.steps) == ("no_signal", [])
    page, step = Words(diagnosis), diagnosis.recovery
    assert step.gain.value == pytest.approx(diagnosis.baseline.value - diagnosis.score.value, abs=0.1)
    assert page.figures("The best change gains #") == page.figures(f"{step.idea} #") == [step.gain.value]
    assert "No clear gain" not in page.text


def test_an_evaluation_has_the_figures_of_its_rows():
    X, y = curved(900)
    predictions = DecisionTreeRegressor(max_depth=7, random_state=0).fit(X[:400], y[:400]).predict(X)
    evaluation = trynext.evaluate(predictions, X, y, split=["train"] * 400 + ["dev"] * 500, scoring="mae")
    page, misses = Words(evaluation), np.abs(y - predictions)
    train, dev = misses[:400].mean(), misses[400:].mean()
    assert page.figures("MAE # on the dev rows") == [dev]
    assert page.figures("from # on the train rows to # on the dev rows, a gap of #") == [train, dev, dev - train]
    assert page.figures("Ignoring every column scores #") == [np.abs(y[400:] - y[400:].median()).mean()]
