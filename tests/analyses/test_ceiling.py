import json
import threading
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from trynext import InputError, ceiling
from trynext.display.charts import Chart


def planted(n=100):
    """Three stages that spoil the first 10%, the next 30% and the next 5% of the examples."""

    def spoiling(low, high):
        return lambda x: -1 if low * n <= x < high * n else x

    stages = {"find": spoiling(0, 0.1), "cut": spoiling(0.1, 0.4), "name": spoiling(0.4, 0.45)}
    return stages, range(n), {name: range(n) for name in stages}


def same(x):
    return x


def test_each_stage_gains_the_share_that_it_spoils():
    result = ceiling(*planted(), score=lambda output, truth: output == truth)
    assert result.baseline == pytest.approx(0.55)
    assert list(result.table["stage"]) == ["find", "cut", "name"]
    assert list(result.table["score"]) == pytest.approx([0.65, 0.95, 1])
    assert list(result.table["gain"]) == pytest.approx([0.1, 0.3, 0.05])
    assert (result.bottleneck, result.close_seconds) == ("cut", [])
    assert list(np.flatnonzero(result.gains["name"])) == [40, 41, 42, 43, 44]


def test_intervals_are_the_binomial_ones_and_repeat():
    table = ceiling(*planted(400)).table
    expected = np.array(stats.binom.interval(0.9, 400, [0.1, 0.3, 0.05])).T / 400
    assert table[["low", "high"]].to_numpy() == pytest.approx(expected, abs=0.006)
    assert table.equals(ceiling(*planted(400)).table)


def test_groups_are_resampled_whole():
    row = ceiling(*planted(400), groups=np.arange(400) // 40).table.iloc[1]
    assert [row["low"], row["high"]] == pytest.approx(np.array(stats.binom.interval(0.9, 10, 0.3)) / 10, abs=0.101)
    assert row["high"] - row["low"] > 0.35


def test_a_stage_without_truths_is_counted_with_the_next():
    stages, inputs, truths = planted()
    result = ceiling(stages, inputs, {"name": truths["name"], "cut": truths["cut"]})
    assert dict(zip(result.table["stage"], result.table["gain"], strict=True)) == pytest.approx(
        {"cut": 0.4, "name": 0.05}
    )
    assert result.covers == {"cut": ["find"]}
    assert "find and cut" in result.page().blocks[0].label


def test_a_tie_is_not_sold_as_a_winner():
    stages = {"a": lambda x: -1 if x < 11 else x, "b": lambda x: -1 if x >= 90 else x}
    result = ceiling(stages, range(100), {"a": range(100), "b": range(100)})
    assert (result.bottleneck, result.close_seconds) == ("a", ["b"])


def test_many_examples_in_few_groups_get_the_warning_about_intervals():
    assert "only 4 groups" in str(ceiling({"a": same}, range(40), {"a": range(40)}, groups=np.arange(40) % 4))


def test_a_perfect_pipeline_has_no_bottleneck():
    assert ceiling({"a": same}, [1, 2], {"a": [1, 2]}).bottleneck is None


@pytest.mark.parametrize(
    "wrap",
    [int, str, lambda x: np.full((2, 2), x), lambda x: {"a": [np.arange(3) + x]}, lambda x: pd.DataFrame({"a": [x]})],
)
def test_no_stage_runs_twice_on_equal_inputs(wrap):
    calls = Counter()

    def counted(name):
        return lambda value: calls.update([name]) or value

    values = [0, 1, 2, 1, 0]
    truths = {"a": map(wrap, values), "b": map(wrap, [0, 1, 7, 1, 0]), "c": map(wrap, values)}
    result = ceiling({name: counted(name) for name in "abc"}, map(wrap, values), truths)
    assert calls == {"a": 3, "b": 3, "c": 4}
    assert list(result.table["score"]) == pytest.approx([1, 0.8, 1])


def test_inputs_that_only_look_alike_are_kept_apart():
    long = np.zeros(5000)
    other = long.copy()
    other[2500] = 1
    inputs = [1, 1.0, True, "1", [1], (1,), {"a": 1, "b": 2}, {"b": 2, "a": 1}, object(), object(), long, other]
    seen = []
    ceiling({"a": seen.append}, inputs, {"a": [None] * len(inputs)})
    assert len(seen) == len(inputs)


def test_values_that_cannot_be_copied_or_pickled_pass_through():
    inputs = [{"lock": threading.Lock(), "f": lambda n=n: n} for n in range(3)]
    assert ceiling({"a": lambda x: x["f"]()}, inputs, {"a": [0, 1, 2]}).baseline == 1


def test_functions_that_work_in_place_harm_nothing():
    buffer = np.zeros(1)

    def add(values):
        values += 1
        return values

    def into_buffer(values):
        buffer[:] = add(values)
        return buffer

    inputs = np.array([[0.0], [5.0], [0.0]])
    truths = {"a": inputs + 1, "b": inputs + 2}
    assert ceiling({"a": add, "b": into_buffer}, inputs, truths).baseline == 1
    assert (inputs.ravel().tolist(), truths["a"].ravel().tolist()) == ([0, 5, 0], [1, 6, 1])


def test_a_stage_that_raises_fails_that_example_only():
    result = ceiling({"parse": int, "negate": lambda x: -x}, ["1", "two"], {"parse": [1, 2], "negate": [-1, -2]})
    assert (result.baseline, result.bottleneck) == (0.5, "parse")
    assert result.failures[["row", "stage"]].to_numpy().tolist() == [[1, "parse"]]
    assert "ValueError" in result.failures["reason"][0]
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["bottleneck"] == "parse"


def test_a_failure_is_never_better_than_an_answer():
    result = ceiling(
        {"a": float}, ["1", "x", "9", "nan"], {"a": [1, 2, 3, 4]}, score=lambda out, true: -abs(out - true)
    )
    assert result.baseline == pytest.approx(-18 / 4)
    assert list(result.failures["stage"]) == ["a", "score"]


def test_frames_and_series_count_by_position():
    frame = pd.DataFrame({"x": [1, 2, 3]}, index=[7, 7, 0])
    assert ceiling({"a": lambda row: row["x"]}, frame, {"a": pd.Series([1, 2, 3], index=[2, 1, 0])}).baseline == 1


def test_the_waterfall_steps_from_the_baseline():
    (chart,) = (block for block in ceiling(*planted()).page().blocks if isinstance(block, Chart))
    assert list(chart.marks[0].starts) == pytest.approx([0.55, 0.65, 0.95])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"stages": [same]}, "dict of name to function"),
        ({"stages": {"first": 3, "last": same}}, '"first" is a int'),
        ({"truths": [1, 2]}, "dict of stage name"),
        ({"truths": {"frist": [1, 2], "last": [1, 2]}}, 'Did you mean "first"'),
        ({"truths": {"first": [1, 2]}}, r'Add truths\["last"\]'),
        ({"truths": {"last": [1]}}, "1 value for 2 inputs"),
        ({"inputs": "ab"}, "Give a list"),
        ({"inputs": []}, "empty"),
        ({"score": "accuracy"}, "Give a function"),
        ({"score": lambda output: 1}, "cannot rate"),
        ({"score": lambda output, truth: abs(output - truth)}, "Higher must be better"),
        ({"groups": ["a", "a"]}, "one group"),
    ],
)
def test_bad_input_is_refused_with_the_way_out(change, message):
    good = {"stages": {"first": same, "last": same}, "inputs": [1, 2], "truths": {"last": [1, 3]}}
    with pytest.raises(InputError, match=message):
        ceiling(**good | change)


def test_the_table_shows_gains_in_small_units():
    result = ceiling({"only": lambda x: x + 2e-5}, [0.0] * 3, {"only": [0.0] * 3}, lambda a, b: -abs(a - b))
    assert str(result).count("+0.00002") == 6
