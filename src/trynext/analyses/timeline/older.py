"""Whether older rows help or hurt, read from a learning curve whose subsets are the latest rows."""

from collections.abc import Mapping

from trynext.engine.trial import Outcome

# Older rows hurt, or help, only if leaving them out moves the error by this share.
MIN_CHANGE = 0.02


def older_rows(curve: Mapping[int, Outcome]) -> str | None:
    """A sentence, given the outcomes by their training rows. None unless the rows are in time."""
    if len(curve) < 2:
        return None
    *fewer, most = sorted(curve)
    whole = curve[most]
    if whole.problem.clock is None or not whole.problem.shuffle_subsets:
        return None
    enough = MIN_CHANGE * whole.shortfall
    gains = {rows: curve[rows].over(whole).estimate() for rows in fewer}
    hurting = [rows for rows, gain in gains.items() if gain.low > 0 and gain.value > enough]
    rows = max(hurting, key=lambda each: gains[each].value, default=min(fewer, key=lambda each: abs(2 * each - most)))
    helping = gains[rows].high < 0 and gains[rows].value < -enough
    effect = "hurt" if hurting else "help" if helping else "neither clearly help nor hurt"
    return (
        f"Older rows {effect}: training on the latest {rows:,} in place of {most:,} "
        f"changes the score by {gains[rows].signed(whole.score)}."
    )
