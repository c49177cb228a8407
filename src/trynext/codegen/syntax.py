"""Python expressions, laid out as a formatter would."""

import keyword
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

WIDTH = 88
INDENT = " " * 4
# A list of more plain values than this gets several on each line, so that it does not bury the model.
LONG_LIST = 8


@dataclass(frozen=True)
class Group:
    """Items between brackets. What comes before and after, such as a function's name, is part of the brackets."""

    opening: str
    items: tuple["Expression", ...]
    closing: str


Expression: TypeAlias = str | Group


def call(function: str, *arguments: Expression, keywords: Mapping[str, Expression] | None = None) -> Group:
    """Keywords that are not valid names, such as the settings of a step called "my step", go in a dict."""
    keywords = keywords or {}
    named = [joined(f"{name}=", value) for name, value in keywords.items() if is_name(name)]
    others = [(quoted(name), value) for name, value in keywords.items() if not is_name(name)]
    return Group(f"{function}(", (*arguments, *named, *([joined("**", mapping(others))] if others else [])), ")")


def mapping(pairs: Iterable[tuple[Expression, Expression]]) -> Group:
    return Group("{", tuple(joined(f"{flat(key)}: ", value) for key, value in pairs), "}")


def joined(before: str, expression: Expression, after: str = "") -> Expression:
    if isinstance(expression, str):
        return before + expression + after
    return Group(before + expression.opening, expression.items, expression.closing + after)


def quoted(text: str) -> str:
    literal = repr(str(text))
    return f'"{literal[1:-1]}"' if '"' not in text else literal


def is_name(text: str) -> bool:
    # Python rewrites some letters in a name, such as ligatures, so only ASCII is sure to stay as it is.
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text)


def flat(expression: Expression) -> str:
    if isinstance(expression, str):
        return expression
    return expression.opening + ", ".join(map(flat, expression.items)) + expression.closing


def laid_out(expression: Expression, indent: str = "") -> str:
    """On one line if it fits, and otherwise with one item a line."""
    line = indent + flat(expression)
    if isinstance(expression, str) or len(line) < WIDTH or not expression.items:
        return line
    inner = indent + INDENT
    if (
        len(expression.items) > LONG_LIST
        and expression.opening.endswith("[")
        and all(isinstance(item, str) for item in expression.items)
    ):
        lines = _filled(map(flat, expression.items), inner)
    else:
        lines = [laid_out(item, inner) + "," for item in expression.items]
    return "\n".join([indent + expression.opening, *lines, indent + expression.closing.removeprefix(",")])


def _filled(items: Iterable[str], indent: str) -> list[str]:
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) + 2 <= WIDTH:
            lines[-1] += f" {item},"
        else:
            lines.append(f"{indent}{item},")
    return lines
