"""Gives a saved forecasting model the targets that have become known since it was fitted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trynext.display.words import count
from trynext.errors import InputError
from trynext.io.names import matches
from trynext.io.table import LoadedTable
from trynext.keywords import keyword
from trynext.models.forecasting import forecasters, observe
from trynext.store.saved import Saved


def needs_history(saved: Saved) -> bool:
    return any(True for _ in forecasters(saved.model))


@dataclass(frozen=True)
class Forecast:
    """How far `ahead` a model forecasts, in words, and how many targets it took from the file that it predicts."""

    ahead: str | None = None
    targets_used: int = 0
    warnings: Sequence[str] = ()


def catch_up(saved: Saved, history: LoadedTable | None, rows: LoadedTable) -> Forecast:
    """Give the model the targets in `history`, and any among the `rows` to predict."""
    option = keyword("history")
    if history and not needs_history(saved):
        raise InputError(f"This model does not use the target's past, so it takes no history. Leave out {option}.")
    if history and saved.target is None:
        raise InputError("This model was saved without its target's name. Save it with save_model(..., target=NAME).")
    if history and not _observe(saved, history).any():
        raise InputError(f'{history.name} has no values of "{saved.target}". Give {option} rows with known targets.')
    known, warnings = _observe(saved, rows), history.warnings() if history else []
    autoregressive = [model for model in forecasters(saved.model) if model.reads_targets]
    if not autoregressive:
        return Forecast(warnings=warnings)
    shortest = min(autoregressive, key=lambda model: model.lead)
    if used := int((known & shortest.old_enough(rows.frame)).sum()):
        warnings.append(
            f'Used {count(used, "target")} from the column "{saved.target}" of {rows.name}: each forecast read those '
            f"at least {shortest.ahead} older than its row. So these are forecasts {shortest.ahead} ahead, not "
            "forecasts of the whole period from its start. For those, remove that column."
        )
    if beyond := max(int(model.beyond_history(rows.frame).sum()) for model in autoregressive):
        warnings.append(
            f"The last known target is more than the horizon of {shortest.ahead} before {count(beyond, 'row')}. "
            "Earlier forecasts, or older targets, stand in there, so expect more error than was measured. "
            f"Give later targets with {option}."
        )
    return Forecast(shortest.ahead, used, warnings)


def _observe(saved: Saved, table: LoadedTable) -> np.ndarray:
    """Give the model the table's known targets, and return a mask of the rows that have one."""
    found = matches([saved.target], table.frame.columns) if saved.target else {}
    if not found:
        return np.zeros(len(table.frame), dtype=bool)
    (name,) = found.values()
    target = table.frame[name]
    if (known := target.notna().to_numpy()).any():
        try:
            observe(saved.model, table.frame, target)
        except ValueError as error:
            raise InputError(f"{table.name} cannot serve as history: {error}") from error
    return known
