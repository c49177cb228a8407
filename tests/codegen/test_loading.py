import subprocess
import sys

import cloudpickle
import pytest
from sklearn.linear_model import Ridge

from trynext.codegen.loading import Origin, load_candidates, load_object
from trynext.errors import InputError

MODELS = """
from sklearn.linear_model import Ridge
print("importing")
pipeline = Ridge(alpha=3)
number = 4
def build(alpha=5):
    return Ridge(alpha=alpha)
def double(frame):
    return frame * 2
def _private(frame):
    return frame
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_an_estimator_a_factory_and_the_only_estimator(write, capsys):
    path = write("churn_models.py", MODELS)
    assert load_object(f"{path}:pipeline").origin == load_object(str(path)).origin == Origin(path, "pipeline")
    model, origin = load_object(f"{path}:build")
    assert (model.alpha, origin.factory) == (5, True)
    assert capsys.readouterr() == ("", "importing\n")


def test_neighbors_and_relative_imports(write):
    write("proj/__init__.py", "")
    write("proj/relative_part.py", "A = 2")
    write("proj/neighbor_part.py", "B = 3")
    text = (
        "from .relative_part import A\nfrom neighbor_part import B\nfrom sklearn.svm import SVR\nmodel = SVR(C=A * B)"
    )
    assert load_object(str(write("proj/main.py", text))).value.C == 6


def test_an_edited_file_is_read_again(write):
    path = write("edited.py", MODELS)
    assert load_object(str(path)).value.alpha == 3
    write("edited.py", MODELS.replace("3", "7"))
    assert load_object(str(path)).value.alpha == 7


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (None, "model", "does not exist"),
        (MODELS, "pipelin", 'Did you mean "pipeline"'),
        (MODELS, "number", "is of type int"),
        (MODELS, "double", "needs arguments"),
        ("x = 1\n1 / 0", "model", "at line 2 with ZeroDivisionError"),
        ("def (", "model", "SyntaxError"),
        ("raise SystemExit(3)", "model", "SystemExit"),
        ("def model(): pass", "model", "returned NoneType"),
        ("def model(): return {}['a']", "model", "Calling .* KeyError"),
    ],
)
def test_each_mistake_is_one_message(write, tmp_path, text, name, message):
    path = write("faulty.py", text) if text else tmp_path / "absent.py"
    with pytest.raises(InputError, match=message):
        load_object(f"{path}:{name}")


def test_candidates_are_the_dict_or_else_what_is_public(write):
    found = load_candidates(write("ideas.py", MODELS))
    assert list(found) == ["pipeline", "build", "double"]
    assert isinstance(found["build"].value, Ridge)
    assert found["double"].value(2) == 4
    found = load_candidates(write("listed.py", MODELS + "candidates = {'an idea': lambda frame: frame}"))
    assert [loaded.origin.key for loaded in found.values()] == ["an idea"]
    with pytest.raises(InputError, match="nothing to try"):
        load_candidates(write("bare.py", "from math import sqrt"))


def test_functions_reach_another_process_whatever_their_file_is_called(write):
    names = ["plain_ideas.py", "my-ideas.py", "random.py"]
    functions = [load_candidates(write(name, "def double(x): return 2 * x"))["double"].value for name in names]
    assert hasattr(sys.modules["random"], "shuffle")
    worker = f"import pickle, sys, cloudpickle; sys.path = {sys.path!r}\n"
    worker += "print([f(2) for f in pickle.load(sys.stdin.buffer)])"
    done = subprocess.run([sys.executable, "-c", worker], input=cloudpickle.dumps(functions), capture_output=True)
    assert done.stdout.strip() == b"[4, 4, 4]", done.stderr
