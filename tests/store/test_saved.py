import json
import pickle
import re
import sys
import zipfile
from collections import deque
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from lightgbm import LGBMClassifier
from scipy.special import expit
from scipy.stats import loguniform
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.feature_selection import RFE, SelectKBest, mutual_info_classif
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, StratifiedKFold, TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, SplineTransformer, StandardScaler

import trynext
from trynext.codegen.loading import load_object
from trynext.errors import InputError
from trynext.introspection.boosters import _SharedDict
from trynext.store.saved import HEADER, load_model, obstacles, open_saved, save_model
from trynext.store.trust import Use, is_allowed, to_trust

X = pd.DataFrame(np.random.default_rng(0).random((60, 3)), columns=["a", "b", "c"])
y = X["a"] > 0.5
LINE = LogisticRegression()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.skops"


def rewrite_header(path, **changes):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[HEADER] = json.dumps(json.loads(members[HEADER]) | changes)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def boosters():
    from catboost import CatBoostClassifier
    from xgboost import XGBClassifier

    return [
        LGBMClassifier(n_estimators=3, min_child_samples=2, verbose=-1),
        LGBMClassifier(n_estimators=3, min_child_samples=2, linear_tree=True, extra_trees=True, verbose=-1),
        XGBClassifier(n_estimators=3),
        CatBoostClassifier(iterations=3, verbose=0, allow_writing_files=False),
    ]


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(3),
        LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.05),
        QuadraticDiscriminantAnalysis(reg_param=0.05),
        HistGradientBoostingClassifier(max_iter=3),
        make_pipeline(SelectKBest(k=2), FunctionTransformer(np.log1p), SplineTransformer(), KNeighborsClassifier()),
        make_pipeline(
            make_column_transformer((StandardScaler(), X.columns), ("passthrough", make_column_selector("a"))), LINE
        ),
        GridSearchCV(LINE, {"class_weight": [None, {False: 1, True: 9}]}, cv=StratifiedKFold(2), scoring="roc_auc"),
        TunedThresholdClassifierCV(CalibratedClassifierCV(LINE, cv=2), cv=2, thresholds=5),
        StackingClassifier([("line", LINE)], cv=2),
        make_pipeline(make_column_transformer((StandardScaler(), make_column_selector(dtype_include=np.number))), LINE),
        make_pipeline(
            make_column_transformer((StandardScaler(), X.dtypes == "float64")), GaussianNB(priors=pd.Series([0.5, 0.5]))
        ),
        make_pipeline(SelectKBest(partial(mutual_info_classif, random_state=0), k=2), FunctionTransformer(expit), LINE),
        make_pipeline(RFE(make_pipeline(LINE), importance_getter="named_steps.logisticregression.coef_"), LINE),
        RandomizedSearchCV(LINE, {"C": loguniform(0.1, 10)}, n_iter=2, cv=2, random_state=0),
        *boosters(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_library_models_come_back_without_trust(model, path):
    save_model(model.fit(X, y), path)
    np.testing.assert_array_equal(load_model(path).predict_proba(X), model.predict_proba(X))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "name", ["linear", "polynomial", "svm", "network", "tree", "forest", "boosting", "neighbors", "bayes", "descent"]
)
def test_named_models_come_back_without_trust(name, path):
    words = [f"the {n} quick brown foxes ran over {n % 7} lazy dogs today" for n in range(60)]
    mixed = X.assign(kind=["u", "v", None] * 20, day=pd.date_range("2020-01-01", periods=60), note=words)
    model = trynext.model(name).fit(mixed, y)
    save_model(model, path)
    np.testing.assert_array_equal(load_model(path).predict(mixed), model.predict(mixed))


def test_values_that_skops_alone_refuses_or_changes(path):
    frame = pd.DataFrame(
        {
            "kind": pd.Categorical(["b", None], ["b", "a"], ordered=True),
            "whole": pd.array([1, None], "Int64"),
            "word": ["x", None],
            "time": pd.date_range("2020-01-01", periods=2, tz="Europe/Paris"),
        }
    )
    medians = X.groupby([y, X["b"] > 0.5])["c"].median()
    plain = [{False: 1, True: 2}, {None: 1, (1, 2): 2, 1: 3, "1": 4}, deque([1], 2), re.compile("a"), str.lower]
    plain += [frame["time"][0], pd.Timestamp("2020-01-02"), pd.Timedelta("1D"), {"__loader__": 1}]
    save_model([frame, medians, plain], path)
    loaded = load_model(path)
    pd.testing.assert_frame_equal(loaded[0], frame)
    pd.testing.assert_series_equal(loaded[1], medians)
    assert loaded[2] == plain


def test_the_stand_ins_for_lightgbm_come_back_without_trust(path):
    models = [
        HistGradientBoostingRegressor(max_iter=2, loss="absolute_error").fit(X, X["a"]),
        HistGradientBoostingClassifier(max_iter=2).fit(X.assign(c=y.astype("category")), np.arange(60) % 3),
    ]
    save_model(models, path)
    rows = X.assign(c=y.astype("category"))
    for loaded, model in zip(load_model(path), models, strict=True):
        np.testing.assert_array_equal(loaded.predict(rows), model.predict(rows))


def test_a_lightgbm_that_cannot_be_loaded_says_how_to_get_it(path, monkeypatch):
    def without_openmp(name):
        raise OSError("libomp not found")

    save_model(LINE, path)
    rewrite_header(path, libraries={"lightgbm": "4.0.0"})
    monkeypatch.setattr("trynext.store.saved.import_module", without_openmp)
    with pytest.raises(InputError, match="brew install libomp"):
        load_model(path)


def test_the_dict_that_holds_catboosts_options_comes_back_without_trust(path):
    save_model({"text_processing": _SharedDict(tokenizers=["Space"])}, path)
    assert load_model(path) == {"text_processing": {"tokenizers": ["Space"]}}


def test_random_sources_go_on_where_they_were(path):
    generator = np.random.default_rng(3)
    generator.random(5)
    save_model([generator, loguniform(1, 9)], path)
    loaded, distribution = load_model(path)
    assert loaded.random() == generator.random()
    assert distribution.rvs(random_state=0) == loguniform(1, 9).rvs(random_state=0)


def test_own_code_loads_only_when_named(tmp_path, path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    file = tmp_path / "own_features.py"
    file.write_text(
        "from os import getcwd\nfrom sklearn.preprocessing import FunctionTransformer\n"
        "def double(X): return 2 * X\nmodel = FunctionTransformer(double)"
    )
    model = load_object(str(file)).value
    assert obstacles(model).trust == [str(file)]
    save_model(model, path)
    del sys.modules["own_features"]
    with pytest.raises(InputError, match=r"own_features\.double.*trust=\['own_features\.py'\]"):
        load_model(path)
    assert "own_features" not in sys.modules
    assert load_model(path, trust=[file]).transform(np.ones(1)) == 2
    assert not is_allowed(Use("own_features", "getcwd", "FunctionNode"), ["own_features"])


def test_a_package_of_many_modules_is_trusted_by_one_name():
    def needs(package):
        return to_trust([Use(f"{package}.part{n}", "Thing", "ObjectNode") for n in range(5)], {})

    assert needs("skrub") == ["skrub"]
    assert len(needs("pandas")) == 5


def test_a_lambda_is_reported_before_the_run_and_nothing_is_written(path):
    model = make_pipeline(FunctionTransformer(lambda X: X), LINE)
    assert obstacles(model).unsavable == ["a lambda"]
    assert not obstacles(make_pipeline(StandardScaler(), LINE))
    with pytest.raises(InputError, match="a lambda"):
        save_model(model, path)
    assert not path.exists()


@pytest.mark.parametrize("function", [np.load, pd.read_pickle, eval, skops.io.load, load_object, LINE.fit])
def test_a_function_that_does_more_than_compute_is_refused(function, path):
    save_model(FunctionTransformer(function), path)
    with pytest.raises(InputError, match="does not load unasked"):
        load_model(path)


def test_a_name_is_allowed_only_in_its_role():
    assert is_allowed(Use("lightgbm.basic", "Booster", "ObjectNode"))
    assert not is_allowed(Use("lightgbm.basic", "Booster", "ConstructorFromReduceNode"))
    assert not is_allowed(Use("lightgbm.basic", "Booster", "TypeNode"))
    assert not is_allowed(Use("trynext.output", "Folder", "ObjectNode"))
    assert not is_allowed(Use("trynext.__main__", "main", "FunctionNode"))


@pytest.mark.parametrize(
    ("content", "message"), [(None, "Cannot read"), (b"", "not a model"), (pickle.dumps(LINE), "never opened")]
)
def test_other_files_are_refused(path, content, message):
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_model(path)


def test_other_versions(path):
    save_model(LogisticRegression().fit(X, y), path)
    rewrite_header(path, libraries={"sklearn": "1.2.0"})
    with pytest.warns(UserWarning, match=r"scikit-learn 1\.2\.0.*Fit the model again"):
        assert load_model(path).score(X, y) > 0.9
    rewrite_header(path, version=3)
    with pytest.raises(InputError, match="Upgrade trynext"):
        load_model(path)


def test_a_file_of_format_1_still_opens():
    """The file holds a line that trynext fitted to y = 2a, plus 10 for the kind "v". It must never be written again."""
    saved = open_saved(Path(__file__).with_name("format_1.skops"))
    rows = pd.DataFrame({"a": [1.0, 3.0], "kind": ["u", "v"]})
    assert (saved.target, saved.columns, saved.layout.names) == ("y", ["a", "kind"], ["a", "kind", "y"])
    np.testing.assert_allclose(saved.model.predict(rows), [2, 16], atol=1e-6)
