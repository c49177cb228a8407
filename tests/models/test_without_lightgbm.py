"""On a machine with no OpenMP library, `import lightgbm` raises OSError."""

import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor

import trynext
from trynext.codegen.loading import load_object
from trynext.models.kernel import AdaptiveKernelRegressor
from trynext.pipelines import boosting


@pytest.fixture(autouse=True)
def no_openmp(tmp_path, monkeypatch):
    (tmp_path / "lightgbm.py").write_text("raise OSError('libomp.dylib: no such file')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    boosting.has_lightgbm.cache_clear()
    boosting._announce_fallback.cache_clear()
    yield
    boosting.has_lightgbm.cache_clear()


def test_a_diagnosis_goes_on_and_says_once_how_to_get_it(caplog):
    X, y = make_classification(60, 4, random_state=0)
    diagnosis = trynext.diagnose("bayes", X, y, cv=2, n_jobs=1)
    assert not diagnosis.failed
    assert "Gradient boosting" in diagnosis.save_html(sys.path[0] + "/report.html").read_text()
    assert caplog.text.count("brew install libomp") == 1


def test_the_named_model_keeps_lightgbms_names_for_its_settings():
    X, y = make_friedman1(100, random_state=0)
    ours = trynext.model("boosting", n_estimators=9, num_leaves=3, min_child_samples=4, objective="l1", scale=False)
    theirs = HistGradientBoostingRegressor(loss="absolute_error", max_iter=9, max_leaf_nodes=3, min_samples_leaf=4)
    assert ours.fit(X, y).predict(X) == pytest.approx(theirs.fit(X, y).predict(X))


@pytest.mark.parametrize(
    ("objective", "loss"),
    [("binary", "log_loss"), ("multiclass", "log_loss"), ("mae", "absolute_error"), ("mse", "squared_error")],
)
def test_the_named_model_takes_lightgbms_other_names_for_a_loss(objective, loss):
    X, y = make_classification(60, 4, random_state=0)
    task = "classification" if loss == "log_loss" else "regression"
    model = trynext.model("boosting", task=task, n_estimators=2, objective=objective).fit(X, y)
    assert model.pipeline_[-1].loss == loss


def test_the_named_model_takes_a_sparse_matrix():
    X = sparse.random(100, 400, density=0.5, format="csr", random_state=0)
    y = X[:, 399].toarray().ravel() > 0
    assert np.mean(trynext.model("boosting", n_estimators=9).fit(X, y).predict(X) == y) > 0.95


def test_what_needs_lightgbm_itself_says_how_to_get_it(tmp_path):
    (tmp_path / "needs_it.py").write_text("import lightgbm")
    with pytest.raises(trynext.InputError, match="libomp"):
        load_object(str(tmp_path / "needs_it.py"))
    with pytest.raises(trynext.InputError, match=r"libomp.*trees=0"):
        AdaptiveKernelRegressor().fit(*make_friedman1(20, random_state=0))
