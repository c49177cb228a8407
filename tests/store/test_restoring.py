"""Files made only of allowed names. Each tries to write an empty marker in the test's own folder, and must not."""

import copy
import json
import random
import re
import warnings
import zipfile
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multioutput import ClassifierChain
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import Bunch, all_estimators
from xgboost import XGBClassifier

import trynext
from trynext.errors import InputError
from trynext.store.restoring import Restored, UnsafeState
from trynext.store.saved import SCHEMA, load_model, obstacles, save_model
from trynext.store.trust import Use, is_allowed

X = pd.DataFrame(np.random.default_rng(0).random((30, 2)), columns=["a", "b"])
y = X["a"] > 0.5
MARKER = "marker.json"
METHODS = ("predict", "predict_proba", "decision_function", "transform")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def bare(cls, **attributes):
    """An object with just these attributes, as a file can make one."""
    made = cls.__new__(cls)
    vars(made).update(attributes)
    return made


def writers():
    """Values that write the marker once they are called, or asked to predict."""
    booster = XGBClassifier(n_estimators=1, n_jobs=1).fit(X, y)
    scorer = make_scorer(accuracy_score)
    scorer._response_method = "save_model"
    call = partial(scorer, booster, MARKER)
    # Turns any rows into the marker's name, which is shorter than they are.
    name = FunctionTransformer(partial(min, MARKER, key=len))

    def stack(member, method):
        return bare(StackingRegressor, estimators_=[member], stack_method_=method, final_estimator_=booster)

    takers = [
        stack(np.zeros(1), ["tofile"]),
        stack(booster, np.array(["save_model"])),
        stack(booster.get_booster(), {"save_model": 1}),
        bare(
            FixedThresholdClassifier,
            **vars(FixedThresholdClassifier(booster, response_method="save_model")),
            estimator_=booster,
        ),
    ]
    models = [make_pipeline(name, taker) for taker in takers]
    return [call, FunctionTransformer(call), Bunch(**dict.fromkeys(METHODS, call)), *models]


def hosts():
    line = LogisticRegression()
    models = [
        make_pipeline(make_column_transformer((StandardScaler(), ["a"])), FunctionTransformer(np.abs), line),
        StackingClassifier([("line", line)], cv=2),
        GridSearchCV(line, {"C": [1]}, cv=2),
        FixedThresholdClassifier(line),
        trynext.model("bayes"),
    ]
    return [copy.deepcopy(model).fit(X, y) for model in models]


def places(value):
    """Every (holder, key) in a model that a file can fill: attributes, items, and the methods that they could hide."""
    if isinstance(value, BaseEstimator):
        yield from ((vars(value), name) for name in METHODS if hasattr(type(value), name))
        for name, part in vars(value).items():
            if callable(part) or isinstance(part, BaseEstimator):
                yield vars(value), name
            yield from places(part)
    elif isinstance(value, list | tuple):
        for position, part in enumerate(value):
            if isinstance(value, list) and isinstance(part, BaseEstimator):
                yield value, position
            yield from places(part)


def writes(model):
    """Whether using the model leaves the marker. A made-up model may fail in any way."""
    for method in METHODS:
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            getattr(model, method)(X)
    written = Path(MARKER).exists()
    Path(MARKER).unlink(missing_ok=True)
    return written


def test_no_file_of_allowed_names_writes_the_marker():
    rng, (call, *payloads), models = random.Random(0), writers(), hosts()
    classes = [cls for _, cls in all_estimators() if cls.__name__ != "Birch"]
    live = 0
    for _ in range(80):
        model = rng.choice(payloads)
        for _ in range(rng.randint(1, 2)):
            host = copy.deepcopy(rng.choice(models)) if rng.random() < 0.8 else bare(rng.choice(classes))
            holder, key = rng.choice([*places(host), (vars(host), "predict")])
            holder[key], model = call if key in (*METHODS, "func") else model, host
        if not writes(model):
            continue
        live += 1
        save_model(model, "model.skops")
        with pytest.raises(InputError, match=r"holds a .* does not load unasked"):
            load_model("model.skops")
        assert [path.name for path in Path().iterdir()] == ["model.skops"]
    # Without the checks, these files would have written it.
    assert live > 25


def test_every_payload_is_live_and_refused_alone():
    for payload in writers()[1:]:
        assert writes(payload)
        save_model(payload, "model.skops")
        with pytest.raises(InputError, match="does not load unasked"):
            load_model("model.skops")


def test_no_method_of_any_estimator_can_be_replaced():
    for _, cls in [*all_estimators(), ("", type(trynext.model("linear")))]:
        for name in (name for name in dir(cls) if name in (*METHODS, "fit", "get_params", "_validate_params")):
            with pytest.raises(UnsafeState, match="replaces a method"):
                Restored("ObjectNode", cls.__module__, cls.__name__, {name: np.abs})


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (bare(StandardScaler, predict=np.abs), "adds a method"),
        (Bunch(transform=np.abs), "adds a method"),
        (bare(StandardScaler, __array_interface__={}), "reserved by Python"),
        (CountVectorizer(input="filename"), "call or open"),
        (FrozenEstimator(pd.Series([1.0])), "pandas table"),
        (make_pipeline(X), "pandas table"),
        (bare(StackingRegressor, estimators_=defaultdict(partial(min, [X]))), "pandas table"),
        (bare(ClassifierChain, chain_method_="save_model"), "call or open"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_ways_to_steer_a_class_are_refused(model, message):
    save_model(model, "model.skops")
    with pytest.raises(InputError, match=message):
        load_model("model.skops")


def test_the_refusal_names_the_trust_that_loads_ones_own_file():
    model = CountVectorizer(input="filename")
    assert obstacles(model).trust == ["sklearn.feature_extraction.text"]
    save_model(model, "model.skops")
    with pytest.raises(InputError, match=r"trust=\['sklearn\.feature_extraction\.text'\]"):
        load_model("model.skops")
    assert load_model("model.skops", trust=obstacles(model).trust).input == "filename"


def edit_schema(edit):
    with zipfile.ZipFile("model.skops") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    edit(schema := json.loads(members[SCHEMA]))
    with zipfile.ZipFile("model.skops", "w") as archive:
        for name, content in (members | {SCHEMA: json.dumps(schema)}).items():
            archive.writestr(name, content)


def test_the_source_text_in_a_scipy_distribution_is_not_run():
    def edit(schema):
        template = schema["content"]["content"]["dist"]["content"]["content"]["_parse_arg_template"]
        template["content"] = json.dumps(f"{json.loads(template['content'])}\nopen({MARKER!r}, 'w').close()")

    save_model(stats.uniform(2, 4), "model.skops")
    edit_schema(edit)
    assert load_model("model.skops").mean() == 4
    assert not Path(MARKER).exists()


@pytest.mark.parametrize(
    "edit",
    [
        lambda schema: schema.update(protocol=0),
        lambda schema: schema.update(__module__="trynext.store.restoring", __class__="Restored"),
        lambda schema: schema.update(__module__="trynext.store.restoring", __class__="Migrated"),
        lambda schema: schema.update(__loader__="ConstructorFromReduceNode"),
        lambda schema: schema["content"].update(__loader__="ListNode", __class__="list", content=[]),
    ],
    ids=["old protocol", "the checker itself", "the migration itself", "a constructor", "state as pairs"],
)
def test_a_schema_cannot_go_around_the_checks(edit):
    save_model(trynext.model("linear"), "model.skops")
    edit_schema(edit)
    with pytest.raises(InputError):
        load_model("model.skops")


def test_none_of_our_allowed_classes_touches_files():
    """A new class that does must stay out of the table in store/migrations.py."""
    touching = re.compile(r"\b(open|atomic|Path|import_\w+|(save|load)_\w+|read_(chunks|csv|text|bytes)|write_\w+)\(")
    root, found = Path(trynext.__file__).parent, 0
    for file in root.rglob("*.py"):
        module, text = ".".join(["trynext", *file.relative_to(root).with_suffix("").parts]), file.read_text("utf-8")
        for name, body in re.findall(r"^class (\w+)(.*?)(?=^\w|\Z)", text, re.MULTILINE | re.DOTALL):
            if touching.search(body):
                assert not is_allowed(Use(module, name, "ObjectNode")), f"{module}.{name}"
                found += 1
    assert found > 3


def test_classes_that_use_files_or_make_unchecked_objects_are_not_allowed():
    assert not is_allowed(Use("trynext.tasks.stream.checkpoint", "Checkpoint", "ObjectNode"))
    assert not is_allowed(Use("trynext.store.place", "Store", "ObjectNode"))
    assert not is_allowed(Use("sklearn.ensemble._stacking", "StackingRegressor", "TypeNode"))
    assert not is_allowed(Use("functools", "partial", "TypeNode"))
    # Loading this would import whichever part of SciPy the file names.
    assert not is_allowed(Use("scipy.datasets.array_api_compat.numpy._aliases", "asarray", "FunctionNode"))
