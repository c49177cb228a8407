"""Which settings differ between two logged models. The log holds each as the `repr` of its steps."""

import ast
import re
from collections.abc import Iterator
from difflib import SequenceMatcher

_ARROW = " → "
_SUBSET = re.compile(r"(.*?)(?: on ([\d,]+) training rows)?", re.DOTALL)


def changed_settings(before: str, after: str) -> list[str]:
    """A sentence for each step that was added, removed or replaced, and for each setting that has another value."""
    (old, old_rows), (new, new_rows) = _steps(before), _steps(after)
    changes = []
    old_names, new_names = ([step.partition("(")[0] for step in steps] for steps in (old, new))
    for how, *ends in SequenceMatcher(None, old_names, new_names).get_opcodes():
        ours, theirs = old[ends[0] : ends[1]], new[ends[2] : ends[3]]
        if how == "equal":
            changes += [change for pair in zip(ours, theirs, strict=True) for change in _within_step(*pair)]
        elif how == "replace":
            changes.append(f"The model went from {_ARROW.join(ours)} to {_ARROW.join(theirs)}.")
        else:
            changes.append(f"Steps {'added' if theirs else 'removed'}: {_ARROW.join(ours or theirs)}.")
    return changes + [f"The training rows went from {old_rows} to {new_rows}."] * (old_rows != new_rows)


def _steps(settings: str) -> tuple[list[str], str]:
    parts = _SUBSET.fullmatch(settings)
    return (parts[1].split(_ARROW), parts[2] or "all") if parts else ([settings], "all")


def _within_step(old: str, new: str) -> list[str]:
    if old == new:
        return []
    # A function's repr, such as <function clean>, is no Python until it is quoted.
    sources = (re.sub(r"<[^<>'\"]*>", r"'\g<0>'", each) for each in (old, new))
    try:
        ours, theirs = (ast.parse(each, mode="eval").body for each in sources)
    except SyntaxError:
        return [f"The model went from {old} to {new}."]
    return list(_differences("The model", ours, theirs))


def _differences(name: str, old: ast.expr | None, new: ast.expr | None) -> Iterator[str]:
    before, after = ("its default" if each is None else ast.unparse(each) for each in (old, new))
    if before == after:
        return
    if isinstance(old, ast.Call) and isinstance(new, ast.Call) and _callee(old) == _callee(new):
        ours, theirs = ({each.arg: each.value for each in call.keywords} for call in (old, new))
        for setting in ours | theirs:
            yield from _differences(f"{ast.unparse(old.func)}: {setting}", ours.get(setting), theirs.get(setting))
    elif (pairs := _paired_items(old, new)) is not None:
        for pair in pairs:
            yield from _differences(name, *pair)
    else:
        yield f"{name} went from {before} to {after}."


def _callee(call: ast.Call) -> list[str]:
    return [ast.unparse(each) for each in (call.func, *call.args)]


def _paired_items(old: ast.expr | None, new: ast.expr | None) -> list[tuple[ast.expr, ast.expr]] | None:
    """The items of two lists of estimators, such as a pipeline's steps, if there are as many of each."""
    if not (isinstance(old, ast.List | ast.Tuple) and isinstance(new, ast.List | ast.Tuple)):
        return None
    holds_estimators = any(isinstance(node, ast.Call) for node in ast.walk(old))
    return list(zip(old.elts, new.elts, strict=True)) if holds_estimators and len(old.elts) == len(new.elts) else None
