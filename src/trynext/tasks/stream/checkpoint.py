"""Saves a stream's state, and finds the place to go on from. A checkpoint is a saved model that holds the state."""

import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from trynext.display.words import listing
from trynext.errors import InputError
from trynext.keywords import keyword
from trynext.store.saved import obstacles, open_saved, save_model
from trynext.tasks.stream.rows import EncodedRows
from trynext.tasks.stream.settings import Settings
from trynext.tasks.stream.state import State

VERSION = 1
# A source is taken for the same one if it starts with this many of the same rows.
OPENING_ROWS = 32


@dataclass
class SourcePosition:
    """How far into its source the learning has got.

    `digest` is the sum of the digests of the `rows` learned so far, and `opening` holds those of the first few rows.
    """

    rows: int = 0
    digest: int = 0
    opening: list[int] = field(default_factory=list)

    def add(self, rows: EncodedRows) -> None:
        self.rows += len(rows)
        self.digest = (self.digest + int(rows.digests().sum(dtype=np.uint64))) % 2**64


@dataclass
class SavedState:
    version: int
    settings: dict[str, str]
    state: State
    place: SourcePosition


def opening_of(rows: EncodedRows) -> list[int]:
    return rows[:OPENING_ROWS].digests().tolist()


class Checkpoint:
    def __init__(self, path: str | Path, seconds: float, settings: Settings) -> None:
        self.path, self.seconds, self.settings = Path(path).expanduser(), seconds, settings.described()
        self.due = 0.0
        found = obstacles(settings.model) if settings.model is not None else None
        if found and found.unsavable:
            raise InputError(str(found))
        # The caller passed in this estimator, so its classes can be trusted when the checkpoint is loaded.
        self.trust = found.trust if found else []
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot write {self.path}: {error.strerror}. Choose another {keyword('checkpoint')}."
            ) from error

    def load(self) -> SavedState | None:
        if not self.path.exists():
            return None
        try:
            saved = getattr(open_saved(self.path, self.trust).model, "state_", None)
        except InputError as error:
            raise self.refusal(f"cannot be loaded as a checkpoint ({str(error).partition('. ')[0]})") from error
        if not isinstance(saved, SavedState):
            raise self.refusal("is a model, not a checkpoint")
        if saved.version != VERSION:
            raise self.refusal(f"has checkpoint format {saved.version}, and this trynext reads format {VERSION}")
        if changed := [name for name, value in self.settings.items() if saved.settings[name] != value]:
            raise self.refusal(f"was made with another {listing(changed)}", "Go back to the earlier settings.")
        return saved

    def save(self, state: State, place: SourcePosition, last: bool = False) -> None:
        """Write the checkpoint if one is due."""
        if last or time.monotonic() >= self.due:
            model, intake = state.model(), state.intake
            model.state_ = SavedState(VERSION, self.settings, state, place)
            save_model(model, self.path, intake.layout, target=str(intake.labels.name))
            self.due = time.monotonic() + self.seconds

    def refusal(self, cause: str, way_out: str = "") -> InputError:
        afresh = f"To start afresh, name another {keyword('checkpoint')}."
        return InputError(" ".join(filter(None, [f"{self.path} {cause}.", way_out, afresh])))
