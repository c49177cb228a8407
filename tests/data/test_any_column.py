"""Columns and targets of every ordinary type carry their signal into each command."""

from datetime import time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import trynext
from trynext.data.convert import to_numbers, zone_of
from trynext.data.schema import Kind, kind_of
from trynext.data.words import split_words
from trynext.errors import InputError
from trynext.models import Columns, Forecaster, Ratios
from trynext.problem.time_index import TimeIndex
from trynext.tasks.fields import Fields
from trynext.tasks.map_reduce.design import Design
from trynext.tasks.stream.encoding import Encoder

ROWS = 200
_rng = np.random.default_rng(0)
LEVEL, NOISE = _rng.random(ROWS), _rng.normal(size=ROWS)
HIGH = (LEVEL > 0.5).astype(int)
SECONDS = (LEVEL * 80_000).astype(int).tolist()
HOURS = pd.Series(pd.date_range("2024-03-25", periods=400, freq="h", tz="Europe/Paris"), name="at")


def texts(filler, low, high, joint, length=5):
    rng = np.random.default_rng(1)
    return [joint.join(rng.permutation([*rng.choice(filler.split(), length), (low, high)[each]])) for each in HIGH]


def arrow(values):
    return pd.arrays.ArrowExtensionArray(pa.array(values))


CHINESE = texts("手机 电池 屏幕 快递 昨天 包装 颜色", "难用", "好用", "")
TAGS = [[*_rng.choice(list("cdefgh"), 2).tolist(), "ab"[each]] for each in HIGH]
TIMES = [time(each // 3600, each // 60 % 60, each % 60) for each in SECONDS]
DAYS = np.datetime64("2001-01-01") + (LEVEL * 9000).astype(int)
COLUMNS = {
    "chinese": CHINESE,
    "thai": texts("อาหาร ร้าน วันนี้ ราคา พนักงาน โต๊ะ", "แย่", "อร่อย", ""),
    # These two differ only in their vowel signs.
    "hindi": texts("खाना आज यह दुकान बहुत सेवा", "काला", "केला", " "),
    "two words": texts(" ".join(a + b + "x" for a in "abcdefghijklmno" for b in "abcdefghij"), "poor", "fine", " ", 1),
    "timedelta": pd.to_timedelta(SECONDS, unit="s"),
    "timedelta objects": pd.Series([timedelta(seconds=40 * each) for each in SECONDS], dtype=object),
    "arrow duration": arrow([timedelta(seconds=each) for each in SECONDS]),
    "time of day": TIMES,
    "arrow time": arrow(TIMES),
    "month": pd.DatetimeIndex(DAYS).to_period("M"),
    "quarter": pd.DatetimeIndex(DAYS).to_period("Q"),
    "week": pd.DatetimeIndex(DAYS).to_period("W"),
    "arrow date": arrow(DAYS),
    "open end": np.where(HIGH, np.datetime64("9999-12-31"), DAYS).astype("datetime64[us]"),
    "lists": TAGS,
    "sets": [set(each) for each in TAGS],
    "arrays": [np.array(each) for each in TAGS],
    "arrow lists": arrow(TAGS),
    "records": [{"size": "sl"[each], "n": int(n)} for each, n in zip(HIGH, NOISE, strict=True)],
    "embeddings": list(np.column_stack([NOISE, LEVEL]).round(4)),
    "bytes": [("né".encode(), b"oui")[each] for each in HIGH],
    "decimal": [Decimal(each) / 100 for each in SECONDS],
    "arrow decimal": arrow([Decimal(each) / 100 for each in SECONDS]),
    "intervals": pd.arrays.IntervalArray.from_arrays(SECONDS, np.add(SECONDS, 5)),
    "bins": pd.cut(LEVEL, [0, 0.25, 0.5, 1]),
    "nullable": pd.array(SECONDS, dtype="Int64"),
}


@pytest.fixture(params=COLUMNS)
def table(request):
    frame = pd.DataFrame({"it": COLUMNS[request.param], "noise": NOISE})
    return frame.assign(it=frame["it"].where(frame.index != 7))


def test_a_column_carries_its_signal_also_when_saved_and_given_as_text(table, tmp_path):
    model = trynext.model("linear").fit(table[:150], HIGH[:150])
    assert model.score(table[150:], HIGH[150:]) > 0.85
    table.to_csv(tmp_path / "rows.csv", index=False)
    written = pd.read_csv(tmp_path / "rows.csv")
    np.testing.assert_allclose(model.predict_proba(written), model.predict_proba(table), atol=1e-6)


def test_the_other_encoders_read_it(table):
    fields = Fields.of(table)
    assert "it" in fields.left_out or np.isfinite(fields.read(table)[:, 0]).sum() == ROWS - 1
    assert fields.left_out.get("it") != "an id"
    assert not Encoder.of(table).encode(table)[2]


@pytest.mark.parametrize("name", ["chinese", "timedelta", "arrow lists", "open end", "month"])
def test_the_audit_finds_the_signal(name):
    flipped = np.where(np.arange(ROWS) % 8, HIGH, 1 - HIGH)
    audit = trynext.audit("linear", pd.DataFrame({"it": COLUMNS[name], "noise": NOISE}), flipped, n_jobs=1)
    assert audit.score.value > 0.75
    assert "id_column" not in [finding.kind for finding in audit.findings]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("வணக்கம் உலகம்", ["வணக்கம்", "உலகம்"]),
        ("كِتَاب جيد", ["كِتَاب", "جيد"]),
        ("cafe\u0301 5G很好。", ["café", "5G", "很", "好", "很好"]),
        ("ดีมาก", ["ดี", "ม", "า", "ก", "ดีม", "มา", "าก"]),
    ],
)
def test_words_keep_their_marks(text, words):
    assert split_words(text) == words


def test_a_model_of_another_script_can_be_saved(tmp_path):
    model = trynext.model("linear").fit(X := pd.DataFrame({"review": CHINESE, "v": COLUMNS["embeddings"]}), HIGH)
    trynext.save_model(model, tmp_path / "model.skops")
    np.testing.assert_array_equal(trynext.load_model(tmp_path / "model.skops").predict_proba(X), model.predict_proba(X))


def test_a_default_vectorizer_is_offered_the_tokenizer():
    model = make_pipeline(TfidfVectorizer(), LogisticRegression())
    result = trynext.diagnose(model, COLUMNS["hindi"], HIGH, n_jobs=1, keep_model=True, cv=2)
    assert result.tried.astype(str).map(lambda cell: "any script" in cell).any(axis=None)


@pytest.mark.parametrize("pattern", ["Order {}", "user-{}", "a{}@b.org", "订单{}", "Big Order {}"])
def test_numbered_names_are_not_short_texts(pattern):
    kind = kind_of(pd.Series([pattern.format(n) for n in range(100, 300)]))
    assert kind == (Kind.TEXT if pattern.count(" ") == 2 else Kind.ID)


def test_short_texts_that_never_repeat_are_text():
    assert kind_of(pd.Series([f"{('refund', 'payment')[n % 2]} #{n}" for n in range(100)])) == Kind.TEXT


def test_durations_in_any_spelling():
    spelled = ["1 days 06:00:00", "1 day, 6:00:00", "30:00", "P1DT6H", "6:00 PM", "-1 days +18:00:00", None]
    np.testing.assert_allclose(to_numbers(pd.Series(spelled)), [1.25] * 4 + [0.75, -0.25, np.nan])


@pytest.mark.parametrize("trained_as", [lambda times: times, lambda times: times.astype(str)])
@pytest.mark.parametrize("given_as", [lambda times: times, lambda times: times.astype(str)])
def test_an_instant_is_encoded_alike_from_any_zone(trained_as, given_as):
    trained, given = trained_as(HOURS).to_frame(), given_as(HOURS.dt.tz_convert("Asia/Tokyo")).to_frame()
    columns = Columns(scale=False).fit(trained)
    hours = columns.transform(given)[:, columns.get_feature_names_out().tolist().index("at hour")]
    np.testing.assert_array_equal(hours, HOURS.dt.hour)
    stream, fields, design = Encoder.of(trained), Fields.of(trained), Design.of(trained, [], {"at": "ymd"})
    assert (stream.encode(given)[1] != stream.encode(trained)[1]).nnz == 0
    np.testing.assert_array_equal(fields.read(given), fields.read(trained))
    np.testing.assert_array_equal(design.matrix(given), design.matrix(trained))
    model = Forecaster(trynext.model("linear"), time="at", step="1h").fit(trained[:380], HOURS.dt.hour[:380] + 0.5)
    np.testing.assert_allclose(model.predict(given[380:]), model.predict(trained[380:]))


def test_a_stream_that_starts_in_winter_learns_summer_time():
    written = HOURS.astype(str).to_frame()
    encoder = Encoder.of(written[:50]).settled(written[50:200]).settled(written[200:])
    assert (encoder.encode(written)[1] != Encoder.of(HOURS.to_frame()).encode(HOURS.to_frame())[1]).nnz == 0


def test_offsets_of_several_zones_keep_each_local_hour():
    written = pd.Series(["2024-01-05 08:00+01:00", "2024-01-05 09:00-05:00", "2024-01-05 11:00+09:00"], name="at")
    assert zone_of(written) == "own clock"
    assert Columns(scale=False).fit_transform(written.to_frame())[:, -1].tolist() == [8, 9, 11]


def test_an_open_end_may_have_a_zone():
    ends = pd.Series(np.array(["2024-01-05", "9999-12-31T23:59:59"], dtype="datetime64[us]")).dt.tz_localize("UTC")
    assert np.isfinite(Columns().fit(HOURS.to_frame()).transform(ends.to_frame("at"))).all()


MONTHS = pd.period_range("2015-01", periods=60, freq="M")


@pytest.mark.parametrize("times", [MONTHS, MONTHS.strftime("%Y%m").astype(int), MONTHS.to_timestamp(how="end")])
@pytest.mark.parametrize(("horizon", "steps"), [(3, 3), ("3M", 3), ("3 months", 3), ("2Q", 6), ("1 year", 12)])
def test_a_horizon_in_months(times, horizon, steps):
    assert TimeIndex.of(np.asarray(times), horizon).steps_ahead == pytest.approx(steps)


def test_three_m_between_months_is_refused():
    with pytest.raises(InputError, match="3 months"):
        TimeIndex.of(np.asarray(MONTHS), "3m")


def test_a_forecaster_counts_months_across_the_new_year():
    y, numbers = NOISE[:60].cumsum(), pd.DataFrame({"t": MONTHS.strftime("%Y%m").astype(int)})
    model = Forecaster(trynext.model("linear"), time="t", horizon=3).fit(numbers, y)
    assert model.ahead == "3 months"
    assert np.isfinite(trynext.audit(model, numbers, y, time="t", n_jobs=1).score.value)


@pytest.mark.parametrize("name", ["timedelta", "time of day", "decimal", "arrow decimal", "nullable", "bytes", "bins"])
def test_a_target_of_any_type(name):
    X, y = pd.DataFrame({"level": LEVEL}), pd.Series(COLUMNS[name])
    assert trynext.learning_curve("tree", X, y, n_jobs=1, cv=2).to_dict()
    predicted = trynext.model("tree").fit(X, y).predict(X)
    if name in ("bytes", "bins"):
        assert pd.crosstab(predicted, y.astype(object).map(str)).gt(0).sum(axis=1).eq(1).all()
    else:
        assert np.corrcoef(predicted, LEVEL)[0, 1] > 0.99


def test_columns_left_out_are_named():
    X = pd.DataFrame({"code": [f"c{n}" for n in range(ROWS)], "year": 2024, "level": LEVEL + NOISE})
    said = str(trynext.audit("linear", X, HIGH, n_jobs=1))
    assert 'Left out as an id: "code".' in said
    assert 'Left out as constant: "year".' in said
    assert 'Left out as an id: "code".' in trynext.diagnose("linear", X, HIGH, n_jobs=1, keep_model=True, cv=2).summary


def test_a_distance_is_divided_by_a_duration():
    hours = np.exp(NOISE)
    X = pd.DataFrame({"km": hours * (1 + LEVEL), "took": pd.to_timedelta(hours, unit="h")})
    assert abs(np.corrcoef(Ratios(most=1).fit_transform(X, LEVEL).iloc[:, -1], LEVEL)[0, 1]) > 0.95


def test_error_analysis_lists_words_of_another_script():
    X = pd.DataFrame({"review": [text + "可惜" * (row % 9 == 0) for row, text in enumerate(CHINESE)]})
    X["tags"] = arrow([["new"], ["old"]] * (ROWS // 2))
    model = make_pipeline(Columns(text=TfidfVectorizer(analyzer="char", vocabulary=["好", "难"])), LogisticRegression())
    errors = trynext.error_analysis(model, X, HIGH ^ (np.arange(ROWS) % 9 == 0), n_jobs=1)
    assert "可惜" in errors.words["word"].tolist()


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        (LEVEL[:, None], pd.Series(TAGS, name="tags"), {}, '^The target "tags" has several labels in one cell'),
        (np.zeros((ROWS, 2, 2)), HIGH, {}, r"^X .*\(200, 2, 2\)"),
        (pd.DataFrame({"z": LEVEL * 1j}), HIGH, {}, '"z" holds complex numbers'),
        (LEVEL[:, None], HIGH, {"scoring": lambda model, X, y: {}["gone"]}, "^The scorer failed: KeyError"),
    ],
)
def test_what_cannot_be_used_is_refused_by_name(X, y, options, message):
    with pytest.raises(InputError, match=message):
        trynext.audit("linear", X, y, n_jobs=1, **options)
