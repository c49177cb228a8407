"""Numbers keep the digits that a reader needs."""

import pytest

from trynext.display.words import number, setting
from trynext.problem.stats.estimate import Estimate


def test_a_small_score_keeps_two_digits():
    assert str(Estimate(-0.00634, -0.00712, -0.00561)) == "-0.0063 (-0.0071 to -0.0056)"


@pytest.mark.parametrize(("gain", "score", "text"), [(0.0042, 0.9, "+0.004"), (0.0042, -0.02, "+0.0042")])
def test_a_gain_has_the_digits_of_its_score(gain, score, text):
    assert number(gain, "+", score) == text


def test_a_setting_is_spelled_as_it_would_be_typed():
    assert [setting(each) for each in (1e4, 0.1 + 0.2, 1e-5, 2 / 3)] == ["10000", "0.3", "1e-05", "0.6667"]
