"""Remedies for text, and synthetic data."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.neighbors import KNeighborsClassifier

import trynext
from trynext.advice.remedies import portfolio, text
from trynext.advice.search.state import Search
from trynext.engine.run import run
from trynext.engine.setup import set_up
from trynext.engine.trial import Trial
from trynext.introspection.cost import fit_seconds

FILLER = [f"{first}{second}" for first in ("ta", "mo", "ri", "su", "ke") for second in ("ble", "ther", "ver", "n")]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def reviews(rng, rows):
    """Only the order of two words tells praise from blame."""
    liked = rng.random(rows) < 0.5
    opinions = np.where(liked, "good not bad", "bad not good")
    return [f"{' '.join(rng.choice(FILLER, 3))} {opinion} {rng.choice(FILLER)}" for opinion in opinions], liked


def test_pairs_of_words_are_found_where_single_words_say_nothing(rng, tmp_path):
    texts, liked = reviews(rng, 150)
    diagnosis = trynext.diagnose("linear", texts, liked, cv=3, n_jobs=1)
    step = next(step for step in diagnosis.steps if step.keeps_model)
    assert "pairs of words" in step.title
    assert {"Cut words to their English stems", "Leave out English stop words"} <= set(diagnosis.tried.title)
    assert not diagnosis.failed
    exec(step.code, module := {})
    trynext.save_model(module["model"].fit(texts, liked), tmp_path / "model.skops")
    assert trynext.load_model(tmp_path / "model.skops").score(*reviews(rng, 50)) == 1


def test_stems_join_the_forms_of_a_word_and_can_be_saved(tmp_path):
    vectorizer = CountVectorizer(preprocessor=trynext.Stems()).fit(["Running runs", "he runs"])
    trynext.save_model(vectorizer, tmp_path / "model.skops")
    assert trynext.load_model(tmp_path / "model.skops").get_feature_names_out().tolist() == ["he", "run"]


def test_a_large_vocabulary_is_saved_compactly(tmp_path):
    vectorizer = CountVectorizer(max_features=4_000).fit([f"wö{number}" for number in range(5_000)])
    trynext.save_model(vectorizer, tmp_path / "model.skops")
    assert trynext.load_model(tmp_path / "model.skops").vocabulary_ == vectorizer.vocabulary_
    with zipfile.ZipFile(tmp_path / "model.skops") as archive:
        assert sum(each.file_size for each in archive.infolist()) < 50 * 4_000


def test_naive_bayes_weights_follow_the_ratio_of_a_words_shares():
    counts = CountVectorizer().fit_transform(["good good film", "good film", "bad film", "bad film"])
    weighted = trynext.BayesWeights().fit(counts, [1, 1, 0, 0])
    np.testing.assert_allclose(weighted.weights_, np.sqrt(np.log([3, 1, 3])))
    np.testing.assert_allclose(weighted.transform(counts).toarray(), [[0, 0, 1], [0, 0, 1], [1, 0, 0], [1, 0, 0]])


def search_on(model, X, y):
    estimator, problem = set_up(model, X, y, cv=2, n_jobs=1)
    [start] = run(problem, [Trial(estimator)]).values()
    return Search(start, start)


def varied(rng, rows, words=12):
    return [" ".join(f"w{word}" for word in rng.integers(900, size=words)) for _ in range(rows)], np.arange(rows) % 2


def test_character_ngrams_are_offered_once(rng):
    texts, y = varied(rng, 120)
    rivals = list(text.rich_rivals(search_on("linear", texts, y)))
    assert all("character n-grams" in each.title for each in rivals)
    weighted = next(each for each in rivals if "naive Bayes weights" in each.title)
    assert {"character n-grams", "naive Bayes weights"} <= set(weighted.includes)
    again = search_on(weighted.estimator, texts, y)
    titles = [each.title for each in (*text.own_vectorizer(again), *text.rich_rivals(again))]
    assert titles
    assert not [title for title in titles if "character n-grams" in title or "Bayes weights" in title]


def test_naive_bayes_is_not_tried_where_scaled_numbers_stand_beside_the_text(rng):
    texts, y = varied(rng, 200, words=40)
    search = search_on("linear", pd.DataFrame({"text": texts, "price": rng.normal(size=200)}), y)
    titles = [each.title for each in (*portfolio.more_rivals(search), *text.rich_rivals(search))]
    assert any("SVM" in title for title in titles)
    assert not [title for title in titles if "Bayes" in title]


def test_the_guessed_cost_grows_with_the_length_of_the_texts(rng):
    short, long = (fit_seconds(*set_up("linear", *varied(rng, 60, words)), rows=5_000) for words in (10, 1_000))
    assert long > 30 * short


def rolled(X, rng):
    return np.array([np.roll(row, rng.integers(1, 30)) for row in X])


def test_a_true_symmetry_is_a_step_and_noise_is_ruled_out(rng):
    wide = rng.random(90) < 0.5
    X = rolled(np.where(np.arange(30) < np.where(wide, 3, 2)[:, None], 1.0, 0.0), rng)
    augment = {
        "rolled": lambda X, y: (np.vstack([np.roll(X, by, axis=1) for by in range(30)]), np.tile(y, 30)),
        "noise": lambda X, rng: rng.normal(size=X.shape),
    }
    diagnosis = trynext.diagnose(
        KNeighborsClassifier(3), X, wide, augment=augment, cv=3, keep=["duplicates", "leak"], n_jobs=1
    )
    assert [step.title for step in diagnosis.steps if step.kind == "augment"] == ["rolled"]
    assert [step.title for step in diagnosis.ruled_out if step.kind == "augment"] == ["noise"]


def test_only_training_rows_are_distorted_and_the_originals_are_left_alone(rng):
    X, y, seen = rng.normal(size=(40, 2)), np.arange(40) % 2, []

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
