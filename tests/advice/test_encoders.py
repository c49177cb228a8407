"""`embed=` around a stand-in for the network, so that these run without PyTorch. tests/pretrained uses real ones."""

import time
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import trynext
from trynext.advice.remedies import LATER_ROUNDS, ROUNDS, pretrained
from trynext.cli.app import app
from trynext.models import Embedding, embedding_networks
from trynext.models.embedding import embeddings_in
from trynext.models.embedding_networks import NetworkVersion
from trynext.problem.problem import Problem
from trynext.store.fingerprint import Uncacheable, fingerprint
from trynext.store.saved import obstacles

QUICK = {"cv": 3, "n_jobs": 1}


def notes(rows, seed=0):
    """Only the number in a text tells its class, and no number comes twice, so words are of no use."""
    numbers = np.random.default_rng(seed).choice(10**6, rows, replace=False)
    texts = [f"this is the note that we wrote about case {number} on the day" for number in numbers]
    return pd.DataFrame({"note": texts}), np.array([sum(map(int, str(number))) % 2 for number in numbers])


@pytest.fixture
def encoded(monkeypatch, request):
    """Counts the texts that the stand-in encodes. It exists only in this process, so a worker cannot encode."""
    seen, revision = Counter(), f"{hash(request.node.name) % 16**15:040x}"

    def network(texts):
        seen.update(texts)
        time.sleep(0.02)
        sums = np.array([sum(int(each) for each in text if each.isdigit()) for text in texts])
        return np.column_stack([sums % 2, sums / 50, sums % 3])

    monkeypatch.setattr(embedding_networks, "find", lambda name, *_: (NetworkVersion(name, revision), Path("none")))
    monkeypatch.setattr(embedding_networks, "load", lambda *_: network)
    # The other remedies would only take time.
    whole = ROUNDS[:], LATER_ROUNDS[:]
    ROUNDS[:] = LATER_ROUNDS[:] = [[pretrained.encoded_rivals]]
    yield seen
    ROUNDS[:], LATER_ROUNDS[:] = whole


@pytest.mark.parametrize("where", ["workers", "dask"])
def test_each_text_is_encoded_once_for_all_folds_and_workers(encoded, where, request):
    (X, y), test = notes(90), notes(40, seed=1)
    client = request.getfixturevalue("dask_cluster").address if where == "dask" else None
    # A fit that can time out always runs in another process.
    diagnosis = trynext.diagnose("linear", X, y, embed="some/name", test=test, fit_timeout=300, client=client, **QUICK)
    assert "some/name" in diagnosis.steps[0].title
    assert diagnosis.steps[0].test_score.value > 0.99
    assert not diagnosis.failed
    assert encoded == Counter([*X["note"], *test[0]["note"]])


def test_the_encoder_is_joined_to_other_columns_and_leaves_out_the_groups(encoded):
    X, odd = notes(200)
    X["size"] = np.random.default_rng(0).normal(size=200)
    y = 2 * odd + X["size"]
    X["site"] = [f"the site of the study that has the number {row // 2}" for row in range(200)]
    step = trynext.diagnose("linear", X, y, embed="some/name", groups="site", **QUICK).steps[0]
    assert step.score.value > 0.95
    assert not any("site" in text for text in encoded)
    scope = {}
    exec(step.code, scope)
    assert scope["model"].fit(X, y).score(X, y) > 0.95


def test_improve_encodes_once_for_its_search_and_its_final_fits(encoded):
    X, y = notes(100)
    result = trynext.improve("linear", X, y, embed="some/name", keep_model=True, fit_timeout=300, budget=600, **QUICK)
    assert {tuple(each.columns) for each in embeddings_in(result.estimator)} == {("note",)}
    assert result.test_score.value > 0.99
    assert not result.failed
    assert set(encoded.values()) == {1}


def test_times_count_the_encoding_that_trials_were_spared(encoded):
    X, y = notes(64)
    assert trynext.diagnose("linear", X, y, embed="some/name", **QUICK).steps[0].predict_time >= 0.02 / 32
    limited = trynext.diagnose("linear", X, y, embed="some/name", max_latency=0.019, **QUICK)
    assert not any("Embedding" in (step.code or "") for step in limited.steps)


def test_without_an_encoder_more_rows_are_not_the_only_advice():
    X, y = notes(120)
    X["note"] += np.where(y ^ (np.arange(120) % 4 == 0), " good", " poor")
    diagnosis = trynext.diagnose("bayes", X, y, goal=0.999, **QUICK)
    assert "embed=True" in diagnosis.summary
    assert "from more rows" not in diagnosis.summary
    assert [each.title for each in diagnosis.skipped if "embed=True" in each.reason] == ["A pretrained encoder"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("it was the best of the {} that we have had", pretrained.FOR_ENGLISH),
        ("het was de beste van de {} die wij ooit hebben gehad", pretrained.FOR_ANY_LANGUAGE),
        ("这是我们买过的第{}本好书", pretrained.FOR_ANY_LANGUAGE),
    ],
)
def test_the_default_suits_the_language(encoded, text, expected):
    problem = Problem.of([text.format(row) for row in range(60)], np.arange(60) % 2)
    assert [each.model for each in pretrained.with_encoders(problem, True)[0].encoders] == [expected]


def test_bad_requests_say_what_to_do(monkeypatch):
    X, y = notes(60)
    with pytest.raises(trynext.InputError, match="No column holds free text"):
        trynext.diagnose("linear", np.eye(60), y, embed=True)
    with pytest.raises(trynext.InputError, match="not int"):
        trynext.improve("linear", X, y, embed=3)
    monkeypatch.setattr(embedding_networks, "is_installed", lambda: False)
    with pytest.raises(trynext.InputError, match=r'pip install "\.\[pretrained\]"'):
        trynext.diagnose("linear", X, y, embed=True)


@pytest.mark.parametrize(
    ("flags", "expected"), [([], None), (["--embed"], True), (["--embed", "some/name"], "some/name")]
)
def test_the_flag_takes_a_value_or_none(flags, expected):
    _, given, _ = app.parse_args(["diagnose", "a.csv", *flags, "--target", "y"], exit_on_error=False)
    assert (given.kwargs["advising"].encoder if "advising" in given.kwargs else None) == expected


def test_a_model_file_cannot_choose_what_is_read_or_downloaded(encoded, tmp_path):
    X, y = notes(30)

    def saved(name, **settings):
        model = make_pipeline(Embedding(name), LogisticRegression()).fit(X, y)
        model[0].set_params(**settings)
        return model, trynext.save_model(model, tmp_path / "model.skops")

    model, path = saved("some/name")
    assert trynext.load_model(path)[0].cache_only
    assert not trynext.load_model(path, trust="some/name")[0].cache_only
    assert trynext.load_model(path, trust="other/name")[0].cache_only
    np.testing.assert_allclose(trynext.load_model(path).predict_proba(X), model.predict_proba(X))
    for name, settings in [(str(tmp_path.resolve()), {"model": "looks/harmless"}), ("some/name", {"images": True})]:
        model, path = saved(name, **settings)
        assert name in obstacles(model).trust
        with pytest.raises(trynext.InputError, match="trust="):
            trynext.load_model(path)
        assert trynext.load_model(path, trust=name)[0].model == name


def test_only_fits_with_a_fixed_encoder_of_texts_are_cached():
    assert fingerprint(Embedding("some/name", "a" * 40)) != fingerprint(Embedding("some/name", "b" * 40))
    for encoder in Embedding("some/name"), Embedding("some/name", "main"), Embedding("x/y", "a" * 40, images=True):
        with pytest.raises(Uncacheable):
            fingerprint(encoder)
