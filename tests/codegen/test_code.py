import ast
import runpy
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from scipy import special, stats
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.ensemble import BaggingRegressor, VotingRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import RandomizedSearchCV, RepeatedKFold, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.utils import all_estimators

import trynext
from trynext.codegen import Load, module_for
from trynext.codegen.loading import load_candidates, load_object
from trynext.output import Folder

USER_FILE = """
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

class Clip(TransformerMixin, BaseEstimator):
    def __init__(self, most=1):
        self.most = most
    def fit(self, X, y=None):
        return self
    def transform(self, X):
        return X.clip(max=self.most)

def build():
    return model

model = Pipeline([("clip", Clip(7)), ("square", FunctionTransformer(lambda X: X**2)), ("fit", Ridge(alpha=123))])
candidates = {"half": lambda X: X / 2, "strong": Ridge(alpha=456)}
"""


def run(code):
    namespace = {}
    exec(code, namespace)
    return namespace


def described(value):
    """An account of every setting that owes nothing to the code under test."""
    if hasattr(type(value), "get_params"):
        return type(value), described(value.get_params(deep=False))
    if isinstance(value, dict):
        return {key: described(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value), [described(item) for item in value]
    if isinstance(value, set):
        return value
    if isinstance(value, np.ndarray):
        return value.dtype, repr(value.tolist())
    if isinstance(value, make_column_selector):
        return vars(value)
    if hasattr(value, "dist"):
        return value.dist.name, value.args
    return repr(value.item() if isinstance(value, np.generic) else value)


def assert_rebuilds(estimator, **options):
    code = module_for(estimator, title="A step", **options)
    assert "PLACEHOLDER" not in code
    assert described(run(code)["model"]) == described(estimator), code
    return code


@pytest.fixture
def user_file(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    path = tmp_path / "churn_pipeline.py"
    path.write_text(USER_FILE)
    return path


def test_the_code_is_what_a_person_would_write():
    code = module_for(make_pipeline(StandardScaler(), Ridge(alpha=np.float64(10))), title="Regularize more")
    assert code.endswith(
        "from sklearn.linear_model import Ridge\n"
        "from sklearn.pipeline import make_pipeline\n"
        "from sklearn.preprocessing import StandardScaler\n\n"
        "model = make_pipeline(StandardScaler(), Ridge(alpha=10.0))\n"
    )


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.floats(width=32).map(np.float32)
arrays = st.builds(np.array, st.lists(st.integers(0, 99)), st.sampled_from(["int8", "int64", "float32", "object"]))
functions = st.sampled_from(
    [np.log1p, np.mean, special.expit, f_regression, partial(np.clip, a_min=0), np.float32, str]
)
values = st.recursive(
    scalars | arrays | functions,
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text() | st.integers(), inner),
    max_leaves=12,
)
estimators = st.recursive(
    st.builds(Ridge, alpha=values) | st.builds(FunctionTransformer, func=functions, kw_args=values),
    lambda inner: (
        st.builds(BaggingRegressor, inner)
        | st.lists(inner, min_size=1, max_size=3).map(lambda steps: make_pipeline(*steps))
        | st.lists(st.tuples(st.text(), inner, st.lists(st.text())), max_size=3).map(ColumnTransformer)
    ),
    max_leaves=4,
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(estimators, st.text() | st.sampled_from(['"""\nraise SystemExit', "ends in \\", '"', '""""']))
def test_the_code_defines_an_equal_model(estimator, title):
    code = module_for(estimator, title=title)
    assert described(run(code)["model"]) == described(estimator)
    assert [type(node) for node in ast.parse(code).body if "Import" not in type(node).__name__] == [
        ast.Expr,
        ast.Assign,
    ]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_every_scikit_learn_estimator_is_imported_by_a_public_path():
    written = 0
    for _, cls in all_estimators():
        try:
            estimator = cls()
        except TypeError:
            continue
        code = assert_rebuilds(estimator)
        assert "._" not in code
        assert code.endswith(f"model = {cls.__name__}()\n")
        written += 1
    assert written > 150


@pytest.mark.parametrize(
    "estimator",
    [
        TransformedTargetRegressor(Ridge(), func=np.log1p, inverse_func=np.expm1),
        RandomizedSearchCV(Ridge(), {"alpha": stats.loguniform(1, 9)}, cv=RepeatedKFold(n_splits=3, random_state=1)),
        TunedThresholdClassifierCV(LogisticRegression(), scoring=make_scorer(fbeta_score, beta=2, pos_label="yes")),
        ColumnTransformer([("words", OneHotEncoder(), make_column_selector(dtype_include=object))]),
        GaussianProcessRegressor(2 * kernels.RBF(3) + kernels.WhiteKernel()),
        LGBMClassifier(num_leaves=7, verbose=-1),
        SelectKBest(f_regression, k=3),
        trynext.model("tree", max_depth=3),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_everyday_settings(estimator):
    assert_rebuilds(estimator)


def test_xgboost_and_catboost_show_only_what_was_set():
    from catboost import CatBoostClassifier
    from xgboost import XGBClassifier

    assert assert_rebuilds(XGBClassifier(max_depth=2)).endswith("XGBClassifier(max_depth=2)\n")
    assert assert_rebuilds(CatBoostClassifier(depth=2)).endswith("CatBoostClassifier(depth=2)\n")


def test_set_output_is_kept():
    model = run(module_for(StandardScaler().set_output(transform="pandas"), title=""))["model"]
    assert isinstance(model.fit_transform(np.eye(2)), pd.DataFrame)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda model: model.set_params(fit__alpha=5), "model = clone(base).set_params(fit__alpha=5)"),
        (lambda model: model.set_params(fit=Lasso()), "model = clone(base).set_params(fit=Lasso())"),
        (BaggingRegressor, "model = BaggingRegressor(estimator=clone(base))"),
        (lambda model: make_pipeline(model[:-1], Lasso()), "model = make_pipeline(clone(base[:-1]), Lasso())"),
        (
            lambda model: Pipeline([*model.steps[:-1], ("scale", StandardScaler()), model.steps[-1]]),
            '[*clone(base).steps[:-1], ("scale", StandardScaler()), ("fit", clone(base["fit"]))]',
        ),
        (
            lambda model: VotingRegressor([("a", clone(model).set_params(clip__most=2)), ("b", model)]),
            '("a", clone(base).set_params(clip__most=2))',
        ),
    ],
)
@pytest.mark.parametrize("name", ["model", "build"])
def test_only_the_change_is_shown(user_file, name, change, expected):
    base = load_object(f"{user_file}:{name}")
    code = assert_rebuilds(change(clone(base.value)), base=base)
    assert expected.replace(" ", "") in "".join(code.split()).replace(",]", "]")
    assert "123" not in code.replace(str(user_file.parent), "")


def test_candidates_are_referred_to(user_file):
    found = load_candidates(user_file)
    estimator = make_pipeline(FunctionTransformer(found["half"].value), clone(found["strong"].value))
    code = assert_rebuilds(estimator, origins=found.values())
    assert 'func=candidates["half"]' in code
    assert 'clone(candidates["strong"])' in code


@pytest.mark.parametrize("name", ["churn_pipeline.py", "churn model.py"])
def test_the_code_runs_in_a_fresh_interpreter_elsewhere(user_file, tmp_path, name):
    base = load_object(f"{user_file.rename(user_file.with_name(name))}:model")
    estimator = make_pipeline(type(base.value["clip"])(), clone(base.value).set_params(fit__alpha=2))
    X, y = np.linspace(0, 2, 9)[:, None], np.arange(9)
    code = module_for(estimator, title="A step", base=base)
    check = (
        "import numpy as np; print(model.fit(np.linspace(0, 2, 9)[:, None], np.arange(9)).predict(np.ones((1, 1)))[0])"
    )
    done = subprocess.run([sys.executable, "-c", code + check], capture_output=True, text=True, cwd=tmp_path.parent)
    assert float(done.stdout or "nan") == estimator.fit(X, y).predict(np.ones((1, 1)))[0], done.stderr


def test_a_step_that_starts_from_an_earlier_step_can_replace_its_file(user_file):
    folder, base = Folder(user_file.parent / "out"), load_object(str(user_file))
    for change in ({"fit__alpha": 2}, {"clip__most": 3}):
        step = folder.write_text("step_1.py", module_for(clone(base.value).set_params(**change), title="", base=base))
        base = load_object(str(step))
    assert step.read_text().endswith("model = clone(base).set_params(clip__most=3, fit__alpha=2)\n")
    assert runpy.run_path(str(step))["model"]["fit"].alpha == 2


def test_what_cannot_be_imported_is_a_marked_placeholder():
    class Local(BaseEstimator):
        def __init__(self, note=""):
            self.note = note

    code = module_for(make_pipeline(FunctionTransformer(lambda X: X), Local("a\nb = 1")), title="")
    assert "# PLACEHOLDER: put your function lambda(X) here.\nyour_lambda = ..." in code
    assert '# PLACEHOLDER: put your Local(note="a\\nb = 1") here.' in code
    assert run(code)["model"][0].func is ...


def test_load_reads_the_file_the_same_way(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("id,size,y') + exit() #\n1,9999,3\n2,5,\n3,6,4\n")
    load = Load("y') + exit() #", drop=["id"], options={"missing": ("9999",)})
    X, y = run(module_for(Ridge(), title="", load=load))["load"](path)
    assert (list(X), X["size"].isna().tolist(), y.tolist()) == (["size"], [True, False], [3, 4])


def test_load_gives_the_weights_under_the_keyword_that_fit_takes(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("x,w,y\n0,1,0\n0,3,4\n0,,9\n")
    module = run(module_for(make_pipeline(Ridge()), title="", load=Load("y", ["w"], weight="w")))
    X, y, weights = module["load"](path, weighted=True)
    assert module["model"].fit(X, y, **weights).predict(X) == pytest.approx([3, 3])
