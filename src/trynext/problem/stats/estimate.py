"""A measured value with its interval."""

from dataclasses import dataclass

from trynext.display.words import number

LEVEL = 0.90


@dataclass(frozen=True)
class Estimate:
    """A measured value and its 90% confidence interval. `float(estimate)` is the value.

    Attributes
    ----------
    value : float
        The measured value.
    low, high : float
        The ends of the interval.
    """

    value: float
    low: float
    high: float

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return self._spelled("", 0.0)

    def signed(self, score: float = 0.0) -> str:
        """As a gain or a loss in this score: "+0.094 (+0.071 to +0.113)"."""
        return self._spelled("+", score)

    def span(self) -> str:
        """The interval alone: "0.071 to 0.113"."""
        return "{} to {}".format(*self._figures("", 0.0)[1:])

    def _spelled(self, sign: str, score: float) -> str:
        return "{} ({} to {})".format(*self._figures(sign, score))

    def _figures(self, sign: str, score: float) -> list[str]:
        beside = max(abs(score), abs(self.low), abs(self.high))
        return [number(each, sign, beside) for each in (self.value, self.low, self.high)]
