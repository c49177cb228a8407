"""Remedies for text, and synthetic data."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import trynext

RNG = np.random.default_rng(0)
FILLER = [f"{first}{second}" for first in ("ta", "mo", "ri", "su", "ke") for second in ("ble", "ther", "ver", "n")]


def reviews(rows):
    """Only the order of two words tells praise from blame."""
    liked = RNG.random(rows) < 0.5
    opinions = np.where(liked, "good not bad", "bad not good")
    return [f"{' '.join(RNG.choice(FILLER, 3))} {opinion} {RNG.choice(FILLER)}" for opinion in opinions], liked


@pytest.mark.parametrize("model", ["linear", make_pipeline(CountVectorizer(), LogisticRegression())])
def test_pairs_of_words_are_found_where_single_words_say_nothing(model, tmp_path):
    texts, liked = reviews(150)
    diagnosis = trynext.diagnose(model, texts, liked, cv=3, n_jobs=1)
    step = next(step for step in diagnosis.steps if step.keeps_model)
    assert "pairs of words" in step.title
    assert {"Cut words to their English stems", "Leave out English stop words"} <= set(diagnosis.tried.title)
    assert not diagnosis.failed
    exec(step.code, module := {})
    trynext.save_model(module["model"].fit(texts, liked), tmp_path / "model.skops")
    assert trynext.load_model(tmp_path / "model.skops").score(*reviews(50)) == 1


def test_stems_join_the_forms_of_a_word_and_can_be_saved(tmp_path):
    vectorizer = CountVectorizer(preprocessor=trynext.Stems()).fit(["Running runs", "he runs"])
    trynext.save_model(vectorizer, tmp_path / "model.skops")
    assert trynext.load_model(tmp_path / "model.skops").get_feature_names_out().tolist() == ["he", "run"]


def rolled(X, rng):
    return np.array([np.roll(row, rng.integers(1, 30)) for row in X])


def test_a_true_symmetry_is_a_step_and_noise_is_ruled_out():
    wide = RNG.random(90) < 0.5
    X = rolled(np.where(np.arange(30) < np.where(wide, 3, 2)[:, None], 1.0, 0.0), RNG)
    augment = {
        "rolled": lambda X, y: (np.vstack([np.roll(X, by, axis=1) for by in range(30)]), np.tile(y, 30)),
        "noise": lambda X, rng: rng.normal(size=X.shape),
    }
    diagnosis = trynext.diagnose(
        KNeighborsClassifier(3), X, wide, augment=augment, cv=3, keep=["duplicates", "leak"], n_jobs=1
    )
    assert [step.title for step in diagnosis.steps if step.kind == "augment"] == ["rolled"]
    assert [step.title for step in diagnosis.ruled_out if step.kind == "augment"] == ["noise"]


def test_only_training_rows_are_distorted_and_the_originals_are_left_alone():
    X, y, seen = RNG.normal(size=(40, 2)), np.arange(40) % 2, []

    def in_place(rows):
        seen.append(len(rows))
        rows += 100
        return rows

    before = X.copy()
    model = trynext.Augmented(KNeighborsClassifier(1), in_place, copies=2).fit(X, y)
    assert (model.predict(X) == y).all()
    assert (seen, model.estimator_.n_samples_fit_) == ([40, 40], 120)
    np.testing.assert_array_equal(X, before)
    with pytest.raises(trynext.InputError, match="as many rows"):
        clone(model).set_params(augment=lambda rows: rows[:3]).fit(X, y)
