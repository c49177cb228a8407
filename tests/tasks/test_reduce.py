import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import signal, sparse
from sklearn.datasets import load_digits, load_wine
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

import trynext
from trynext.errors import InputError
from trynext.tasks.reduce import pca

WINE = load_wine(as_frame=True).data


@pytest.mark.parametrize("X", [WINE, WINE[:8]], ids=["tall", "wide"])
@pytest.mark.parametrize("variance", [None, 0.8])
def test_components_are_scikit_learns(X, variance):
    expected = PCA(variance or 0.99).fit(scale(X))
    result = trynext.reduce(X, variance)
    assert result.n_components == expected.n_components_
    assert result.explained_variance_ratio == pytest.approx(expected.explained_variance_ratio_)
    assert pytest.approx(expected.components_) == result.loadings.to_numpy().T
    assert result.transform(X) == pytest.approx(expected.transform(scale(X)))


def test_reconstruction_is_in_the_users_units_and_loses_what_is_said():
    result = trynext.reduce(WINE, n_components=4)
    lost = ((result.inverse_transform(result.transformed) - WINE) ** 2).mean() / WINE.var(ddof=0)
    assert result.lost_by_column == pytest.approx(lost.to_numpy())
    assert 1 - result.variance == pytest.approx(lost.mean())


def test_a_large_offset_or_a_constant_changes_nothing():
    shifted = trynext.reduce((WINE + 1e7).assign(same=0.1))
    assert shifted.transformed == pytest.approx(trynext.reduce(WINE).transformed, abs=1e-5)
    assert (shifted.inverse_transform(shifted.transformed)["same"] == 0.1).all()


@pytest.mark.parametrize("shape", [(120, 40), (40, 120)])
@pytest.mark.parametrize("square", [3000, 10], ids=["exact", "iterative"])
def test_sparse_input_gives_the_dense_answer(shape, square, monkeypatch):
    monkeypatch.setattr(pca, "MAX_SQUARE", square)
    X = sparse.random_array(shape, density=0.3, format="csr", random_state=0)
    expected = PCA(5, svd_solver="full").fit_transform(scale(X.toarray()))
    assert trynext.reduce(X, n_components=5).transform(X) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("shape", [(4000, 5000), (100_000, 200), (200, 100_000)])
def test_sparse_input_stays_sparse(shape):
    X = sparse.random_array(shape, density=0.0005, format="csr", random_state=np.random.default_rng(0))
    tracemalloc.start()
    result = trynext.reduce(X, n_components=2, scale=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.transformed.shape == (shape[0], 2)
    assert peak < 8 * shape[0] * shape[1] / 10


def test_a_sparse_matrix_past_the_limit_says_what_it_kept(monkeypatch):
    monkeypatch.setattr(pca, "MAX_SQUARE", 10)
    monkeypatch.setattr(pca, "BATCHES", (2, 4))
    result = trynext.reduce(sparse.random_array((60, 50), density=0.3, random_state=0))
    assert result.n_components == 4
    assert f"keeps {result.variance:.0%}, not 99%" in result.notes[0]


def test_ica_separates_mixed_signals():
    time = np.linspace(0, 8, 1500)
    sources = np.column_stack([np.sin(7 * time), signal.square(3 * time), signal.sawtooth(17 * time)])
    mixed = sources @ np.random.default_rng(0).normal(size=(3, 4))
    result = trynext.reduce(mixed, method="ica")
    assert result.n_components == 3
    assert np.abs(np.corrcoef(sources.T, result.transformed.T)[:3, 3:]).max(axis=1).min() > 0.99
    assert result.inverse_transform(result.transformed) == pytest.approx(mixed)
    assert "Gaussian" not in " ".join(result.notes)


def test_ica_says_that_gaussian_sources_cannot_be_separated():
    result = trynext.reduce(np.random.default_rng(0).normal(size=(500, 2)), method="ica")
    assert "IC1 and IC2 look Gaussian" in " ".join(result.notes)


def test_components_of_images_are_drawn_as_images():
    result = trynext.reduce(load_digits().data[:200], n_components=8, scale=False, image_shape=(8, 8))
    assert [chart.title for chart in result.pictures] == ["Components as images", "Reconstruction"]


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (WINE, {"variance": 95}, "such as 0.95"),
        (WINE, {"variance": 0.9, "n_components": 2}, "Give one of them"),
        (WINE, {"n_components": 14}, "only 13 components"),
        (WINE, {"n_components": 0}, "at least 1"),
        (WINE, {"method": "pac"}, 'Did you mean "pca"'),
        (WINE, {"image_shape": (3, 3)}, "do not make images"),
        (np.array([[1.5], [1.5], [np.inf]]), {}, "No column can be used"),
        (sparse.csr_array((5, 4)), {}, "No column can be used"),
        (sparse.csr_array((0, 4)), {}, "too few"),
        (sparse.csr_array([[1, np.nan], [0, 2], [3, 0]]), {}, "missing or infinite"),
    ],
)
def test_bad_input_gets_one_clear_message(X, options, message):
    with pytest.raises(InputError, match=message):
        trynext.reduce(X, **options)


def test_the_report_counts_the_users_columns_and_says_when_it_counts_categories():
    page = trynext.reduce(pd.DataFrame({"size": np.sqrt(np.arange(30)), "kind": list("abc") * 10})).page()
    assert "2 columns" in page.subtitle
    assert "4 columns, counting one for each category" in page.blocks[0].text
