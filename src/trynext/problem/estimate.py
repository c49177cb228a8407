"""A measured value with its interval."""

from dataclasses import dataclass

from trynext.display.words import number

LEVEL = 0.90


@dataclass(frozen=True)
class Estimate:
    """A value and its 90% interval."""

    value: float
    low: float
    high: float

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return f"{number(self.value)} ({number(self.low)} to {number(self.high)})"

    def signed(self) -> str:
        """As a gain or a loss: "+0.094 (+0.071 to +0.113)"."""
        return f"{number(self.value, '+')} ({number(self.low, '+')} to {number(self.high, '+')})"
