"""Every public name is typed for editors, explains its parameters, and has an example that runs."""

import doctest
import inspect
import re
from typing import Unpack, get_args, get_origin

import pytest

import trynext
import trynext.models
from trynext.docstrings import OPTIONS, with_shared_parameters
from trynext.problem.options import Options

PUBLIC = {name: getattr(package, name) for package in (trynext, trynext.models) for name in package.__all__}
CALLS = [name for name, value in PUBLIC.items() if inspect.isfunction(value)]


def described(value):
    lines = re.findall(r"(?m)^([*\w][*\w, ]*?)(?: :.*)?\n    \S", inspect.getdoc(value))
    return {name for line in lines for name in re.findall(r"\w+", line)}


@pytest.mark.parametrize("name", [name for name in PUBLIC if name != "InputError"])
def test_help_explains_every_parameter(name):
    parameters = set()
    for each in inspect.signature(PUBLIC[name]).parameters.values():
        is_unpacked = get_origin(each.annotation) is Unpack
        parameters |= set(get_args(each.annotation)[0].__annotations__) if is_unpacked else {each.name}
    assert parameters - described(PUBLIC[name]) == set()


@pytest.mark.parametrize("name", PUBLIC)
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    value, runner = PUBLIC[name], doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    example = doctest.DocTestParser().get_doctest(value.__doc__, {name: value, "trynext": trynext}, name, None, 0)
    failed, attempted = runner.run(example)
    assert not failed
    assert attempted or name not in CALLS


def test_every_shared_keyword_has_its_text():
    assert OPTIONS.keys() == Options.__annotations__.keys()


def test_shared_parameters_take_their_place_in_the_signature_and_yield_to_a_calls_own():
    @with_shared_parameters
    def call(model, X, goal=None, **options):
        """Do something.

        Parameters
        ----------
        goal : float
            A score.
        X : frame
            Only a frame.

        Returns
        -------
        None
        """

    assert re.findall(r"(?m)^(\w+) :", call.__doc__) == ["model", "X", "goal", *OPTIONS]
    assert "X : frame\n    Only a frame.\ngoal" in call.__doc__
    assert call.__doc__.endswith("\n\nReturns\n-------\nNone")
