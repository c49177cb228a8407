"""Finds, in the user's own files, what generated code can refer to instead of repeating."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

from trynext.codegen.loading import Loaded
from trynext.codegen.settings import has_settings, named_parts
from trynext.codegen.syntax import quoted


class Part(NamedTuple):
    """A value inside one of the user's objects. `path` is the Python that reaches it from there."""

    owner: Loaded
    path: str
    value: Any


def parts_of(owner: Loaded) -> Iterator[Part]:
    """The object and everything in it, outermost first."""
    pending = [("", owner.value)]
    for path, value in pending:
        yield Part(owner, path, value)
        if isinstance(value, Pipeline):
            pending += [(f"{path}[{quoted(name)}]", step) for name, step in value.steps]
        elif has_settings(value):
            for name, setting in value.get_params(deep=False).items():
                if named_parts(setting):
                    pending += [(f"{path}.get_params()[{quoted(item[0])}]", item[1]) for item in setting]
                else:
                    reach = f".{name}" if hasattr(value, name) else f".get_params()[{quoted(name)}]"
                    pending.append((path + reach, setting))


def heads_of(part: Part) -> Iterator[Part]:
    """The leading steps of a pipeline, as the shorter pipelines that slicing gives."""
    if isinstance(part.value, Pipeline):
        for end in range(-1, -len(part.value.steps), -1):
            yield Part(part.owner, f"{part.path}[:{end}]", part.value[:end])
