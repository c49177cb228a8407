"""The page on which a review is done: one file, with its rows, styles and script inside it."""

import base64
import hashlib
import json
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from jinja2 import Template

from trynext.data.images import data_uri, image_columns, short_name
from trynext.display.escape import printable
from trynext.display.palette import COLORS

if TYPE_CHECKING:
    from trynext.analyses.review.sample import Review

# The version of the work that the browser keeps.
FORMAT = 1
PICTURE_SIDE = 384


def workbench(review: "Review") -> str:
    classes, images = review.strata.classes, image_columns(review.columns)
    cells = [[_cell(name, value, name in images) for value in column] for name, column in review.columns.items()]
    rows = [
        {"row": int(row), "given": str(given), "predicted": str(answer), "mistake": bool(mistake), "cells": own}
        for row, given, answer, mistake, *own in zip(
            *(review.table[name] for name in ("row", "given", "predicted", "mistake")), *cells, strict=True
        )
    ]
    data = {
        "rows": rows,
        "classes": None if classes is None else [str(name) for name in classes],
        "tags": list(review.tags),
        # Pages opened from files may share one storage, so each sample keeps its work under a key of its own.
        "key": f"trynext-review-{FORMAT}-{_digest(json.dumps(rows))}",
    }
    page, script = (
        (files(__package__) / "templates" / name).read_text(encoding="utf-8") for name in ("page.html", "page.js")
    )
    return Template(page, autoescape=True).render(data=data, script=script, digest=_digest(script), colors=COLORS)


def _cell(name: Any, value: Any, is_image: bool) -> dict[str, str | None]:
    text = "" if pd.isna(value) is True else f"{value:.10g}" if isinstance(value, float | np.floating) else str(value)
    return {
        "name": printable(str(name)),
        "text": printable((short_name(text) if is_image else text).replace("\r\n", "\n")),
        "picture": data_uri(value, PICTURE_SIDE) if is_image and text else None,
    }


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
