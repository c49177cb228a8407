"""A recommender's result together with the lists that were asked for on the command line."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from trynext.display.blocks import Page, Section, Table
from trynext.display.result import Result
from trynext.errors import InputError
from trynext.tasks.recommend.ratings import UNKNOWN
from trynext.tasks.recommend.result import Recommendations


class Answers(Result):
    """`rate` holds a new person's ratings, each as ITEM=RATING."""

    def __init__(
        self, result: Recommendations, users: Sequence[str], rate: Sequence[str], similar: Sequence[str], n: int
    ) -> None:
        self.result = result
        self.lists: list[tuple[str, dict[str, Any], pd.DataFrame]] = []
        for user, position in zip(users, result.model.users.find(users), strict=True):
            title = f'For "{user}"' + (", who has no ratings here" if position == UNKNOWN else "")
            self.lists.append((title, {"user": user, "new_user": bool(position == UNKNOWN)}, result.top(user, n)))
        if rate:
            ratings = dict(map(_rating, rate))
            self.lists.append(("For the ratings you gave", {"ratings": ratings}, result.top(ratings, n)))
        self.lists += [(f'Most like "{item}"', {"similar": item}, result.similar(item, n)) for item in similar]

    exported = ("asked",)

    @property
    def asked(self) -> list[dict[str, Any]]:
        return [{**question, "items": items} for _, question, items in self.lists]

    def to_dict(self) -> dict[str, Any]:
        return self.result.to_dict() | super().to_dict()

    def page(self) -> Page:
        page = self.result.page()
        lists = [Section(title, [Table(items, limit=len(items))]) for title, _, items in self.lists]
        return replace(page, blocks=[page.blocks[0], *lists, *page.blocks[1:]])


def _rating(text: str) -> tuple[str, str]:
    item, _, rating = text.rpartition("=")
    if not item:
        raise InputError(f'Cannot read --rate "{text}". Write an item and its rating, as --rate "Toy Story=5".')
    return item, rating
