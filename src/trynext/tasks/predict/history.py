"""Gives a saved forecasting model the targets that have become known since it was fitted."""

from trynext.display.words import count
from trynext.errors import InputError
from trynext.models.forecasting import forecasters, observe
from trynext.store.saved import Saved
from trynext.tables.names import matches
from trynext.tables.table import Table


def needs_history(saved: Saved) -> bool:
    return any(True for _ in forecasters(saved.model))


def catch_up(saved: Saved, history: Table | None, rows: Table) -> list[str]:
    """Observe the history, and any targets among the rows to predict. Returns what the user should be warned of."""
    if history and not needs_history(saved):
        raise InputError("This model does not use the target's past, so it takes no history. Leave out --history.")
    if history and saved.target is None:
        raise InputError("This model was saved without its target's name. Save it with save_model(..., target=NAME).")
    if history and not _observed(saved, history):
        raise InputError(f'{history.name} has no values of "{saved.target}". Give --history rows with known targets.')
    _observed(saved, rows)
    warnings = history.warnings() if history else []
    if beyond := max(int(model.beyond_history(rows.frame).sum()) for model in forecasters(saved.model)):
        warnings.append(
            f"The last known target is more than the horizon before {count(beyond, 'row')}. Earlier forecasts, or "
            "older targets, stand in there, so expect more error than was measured. Give later targets with --history."
        )
    return warnings


def _observed(saved: Saved, table: Table) -> bool:
    found = matches([saved.target], table.frame.columns) if saved.target else {}
    targets = [table.frame[name] for name in found.values() if table.frame[name].notna().any()]
    for target in targets:
        try:
            observe(saved.model, table.frame, target)
        except ValueError as error:
            raise InputError(f"{table.name} cannot serve as history: {error}") from error
    return bool(targets)
