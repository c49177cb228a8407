import json
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import trynext
from trynext.cli.app import run
from trynext.errors import InputError
from trynext.tasks.recommend import factorization, gibbs, ranking
from trynext.tasks.recommend.ranking import Spectrum


def planted(users=150, items=60, share=0.4, rank=2, seed=0):
    """Stars from a few tastes, with noise of 0.3, rated at random."""
    rng = np.random.default_rng(seed)
    truth = 3 + rng.normal(size=(users, rank)) @ rng.normal(size=(rank, items)) / rank**0.5
    user, item = np.nonzero(rng.random((users, items)) < share)
    stars = np.clip(np.round(truth[user, item] + rng.normal(0, 0.3, len(user))), 1, 5)
    return pd.DataFrame({"user": user, "item": item, "rating": stars})


def genres(seed=0):
    """Three genres of 20 films. People mostly watch their own, and like it."""
    rng = np.random.default_rng(seed)
    own = np.arange(120)[:, None] % 3 == np.arange(60) // 20
    user, item = np.nonzero(rng.random(own.shape) < np.where(own, 0.5, 0.08))
    stars = np.where(own[user, item], 4, 1) + rng.integers(2, size=len(user))
    return pd.DataFrame({"user": user, "item": item, "rating": stars})


TITLES = pd.DataFrame(
    {"item": range(60), "title": [f"{('Drama', 'Comedy', 'Horror')[i // 20]} {i}" for i in range(60)]}
)


@pytest.fixture(scope="module")
def fitted():
    return trynext.recommend(genres(), titles=TITLES)


def test_held_out_ratings_are_predicted_near_the_noise_floor():
    ratings = planted().sample(frac=1, random_state=0)
    train, test = ratings[400:], ratings[:400]
    result = trynext.recommend(train)
    error = np.sqrt(np.mean((result.predict(test.user, test.item) - test.rating) ** 2))
    assert error < 0.5 < 0.9 < test.rating.std()
    ours = result.evaluation.set_index(["model", "metric"]).loc[("trynext", "rmse")]
    assert ours.low < ours.value < ours.high
    assert ours.value == pytest.approx(error, abs=0.06)


def test_richer_tastes_get_more_factors():
    few, many = (trynext.recommend(planted(300, 100, rank=rank)).factors for rank in (1, 7))
    assert few <= 4 < 8 <= many


def test_the_draws_follow_the_exact_posterior_across_tiles(monkeypatch):
    monkeypatch.setattr(gibbs, "TILE", 7)
    rng = np.random.default_rng(0)
    values, other = rng.normal(size=20).astype("f4"), rng.normal(size=(20, 3)).astype("f4")
    side = gibbs.Side.of(sparse.csr_array(np.tile(values, (1500, 1))), np.zeros((1500, 1)))
    side.weights, side.precision = np.zeros((1, 3)), 2 * np.eye(3)
    side.draw_vectors(other, 0.5, rng)
    design = np.column_stack([np.ones(20), other[:, 1:]])
    covariance = np.linalg.inv(design.T @ design / 0.5 + 2 * np.eye(3))
    assert side.expected[-1] == pytest.approx(covariance @ design.T @ (values - other[:, 0]) / 0.5, abs=1e-4)
    assert np.cov(side.vectors.T) == pytest.approx(covariance, abs=0.003)


def test_at_full_rank_choice_is_ridge_regression_from_the_other_items():
    rng = np.random.default_rng(0)
    rated = rng.permuted(np.tile(np.arange(12) < 5, (40, 1)), axis=1).astype("f4")
    choice = Spectrum(sparse.csr_array(rated), 12, 0).ranker(12, 5.0, 1.0).choice(sparse.csr_array(rated))
    others = rated[:, 1:]
    ridge = others @ np.linalg.solve(others.T @ others + 5 * np.eye(11), others.T @ rated[:, 0])
    unrated = rated[:, 0] == 0
    assert choice[unrated, 0] == pytest.approx(np.maximum(ridge[unrated], 0), abs=0.01)


def test_lists_hold_unrated_items_of_the_users_genre(fitted):
    ratings, lists = genres(), fitted.top_for_all(3)
    assert (lists["item"] // 20 == lists["user"] % 3).mean() > 0.97
    assert lists.merge(ratings, on=["user", "item"]).empty
    assert fitted.top(7, 3)["item"].tolist() == lists.query("user == 7")["item"].tolist()
    everything = fitted.top(7, 1000)
    assert len(everything) == 60 - (ratings.user == 7).sum()
    assert everything["score"].is_monotonic_decreasing


def test_both_jobs_beat_their_baselines(fitted):
    value = fitted.evaluation.set_index(["model", "metric"])["value"]
    assert value["trynext", "precision"] > 2 * value["popularity", "precision"]
    assert value["trynext", "rmse"] < 0.6 * min(value["bias", "rmse"], value["mean", "rmse"])
    assert fitted.page().blocks[0].label == "Better than the baselines"


def test_random_ratings_are_not_called_a_success():
    ratings = planted().assign(rating=lambda frame: np.random.default_rng(0).integers(1, 6, len(frame)))
    assert trynext.recommend(ratings).page().blocks[0].label == "No better than the baselines"


def test_a_new_person_is_served_from_a_few_ratings(fitted):
    person = {"Horror 41": 5, 45: 5, "comedy 22": 1}
    top = fitted.top(person, 5)
    assert top["title"].str.startswith("Horror").all()
    assert not {41, 45} & set(top["item"])
    horror, comedy = fitted.predict(person, [50, 30])
    assert horror > comedy + 1.5


def test_similar_items_share_a_genre(fitted):
    assert set(fitted.similar(25)["item"]) <= set(range(20, 40)) - {25}


def test_unknown_users_and_items_get_typical_ratings(fitted):
    assert fitted.predict(["nobody", None, "nobody"], [3, 3, "nothing"]) == pytest.approx([2.5] * 3, abs=0.8)
    assert len(fitted.top("nobody")) == 10


def test_ids_as_text_and_as_numbers_are_the_same(fitted):
    assert len({*fitted.predict([1, "1", 1.0, " 1"], ["25", 25, 25, 25.0])}) == 1
    assert fitted.predict("1", 25) != fitted.predict("nobody", 25)
    mixed = genres().astype({"user": object})
    mixed.loc[::2, "user"] = mixed["user"][::2].astype(str)
    assert trynext.recommend(mixed).predict(1, 25) == fitted.predict(1, 25)


@pytest.mark.parametrize("ratings", [genres(), planted()], ids=["chosen", "random"])
def test_one_five_star_rating_is_not_everyones_top_pick_and_the_scale_holds(ratings):
    result = trynext.recommend(pd.concat([ratings, pd.DataFrame({"user": [0], "item": [999], "rating": [5]})]))
    assert (result.top_for_all(1)["item"] == 999).mean() < 0.02
    assert 999 not in result.top("nobody")["item"].tolist()
    predicted = result.predict(*np.meshgrid(np.arange(150), [*range(60), 999]))
    assert 1 <= predicted.min() < predicted.max() <= 5


def test_memory_does_not_grow_with_users_times_items(monkeypatch):
    monkeypatch.setattr(ranking, "BLOCK_CELLS", 100_000)
    monkeypatch.setattr(ranking, "RANKS", (1, 8))
    rng = np.random.default_rng(0)
    ratings = pd.DataFrame({"user": np.arange(10_000) // 2, "item": rng.integers(1000, size=10_000), "rating": 1})
    result = trynext.recommend(ratings, factors=0)
    tracemalloc.start()
    lists = result.top_for_all(2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(lists) == 10_000
    assert peak < 5000 * 1000 * 4 / 3


def test_the_last_of_repeated_ratings_counts_and_gaps_are_counted(fitted):
    ratings = genres()
    gaps = pd.DataFrame({"user": [1, None], "item": [2, 3], "rating": [None, 4]}, dtype=float)
    result = trynext.recommend(pd.concat([ratings[:50].assign(rating=3), gaps, ratings]))
    assert (result.rows, result.repeated, result.incomplete) == (len(ratings), 50, 2)
    assert result.top(0).equals(fitted.top(0).drop(columns="title"))


def test_polars_arrays_and_numbers_as_text_give_the_same_model(fitted):
    ratings = genres()
    for form in (pl.from_pandas(ratings), ratings.to_numpy(), ratings.astype(str)):
        assert trynext.recommend(form).predict(4, 21) == fitted.predict(4, 21)


def test_purchases_without_ratings_are_ranked():
    result = trynext.recommend(genres()[["user", "item"]])
    lists = result.top_for_all(3)
    assert (lists["item"] // 20 == lists["user"] % 3).mean() > 0.9
    assert set(result.evaluation["job"]) == {"ranking"}
    assert "RMSE" not in repr(result)
    assert set(result.evaluation["model"]) == {"trynext", "popularity"}


@pytest.mark.parametrize("seed", range(4))
def test_the_smallest_tables_give_a_whole_result(seed):
    result = trynext.recommend(planted(5, 4, share=1, seed=seed).sample(10 + 3 * seed, random_state=seed))
    json.dumps(result.to_dict(), allow_nan=False)
    assert "ratings" in repr(result)
    assert np.isfinite(result.predict(range(5), 0)).all()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda r: r[:5], {}, "5 usable ratings"),
        (lambda r: r[:0], {}, "0 usable ratings"),
        (lambda r: r.assign(rating="good"), {}, 'holds "good" in row 0'),
        (lambda r: r.assign(rating=np.inf), {}, "finite"),
        (lambda r: r.assign(rating=pd.Timestamp("2024-01-01")), {}, "finite numbers"),
        (lambda r: r.assign(user=range(len(r))), {}, "never repeats"),
        (lambda r: r[["user"]], {}, "user, item and rating"),
        (lambda r: r.rename(columns={"rating": "timestamp"}), {}, "rating="),
        (lambda r: r, {"user": "usr"}, 'Did you mean "user"'),
        (lambda r: r, {"user": "item", "item": "item"}, "named twice"),
        (lambda r: r, {"factors": 500}, "0 to 59"),
        (lambda r: r, {"liked": 6}, "as high as 6"),
        (lambda r: r, {"titles": {"x": "y"}}, "No id in the titles"),
    ],
)
def test_bad_input_gets_one_clear_message(change, options, message):
    with pytest.raises(InputError, match=message):
        trynext.recommend(change(genres()), **options)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda r: r.similar("Drama"), "could be"),
        (lambda r: r.similar("Horor 41"), 'Did you mean "Horror 41"'),
        (lambda r: r.top({3: 9}), "from 1 to 5"),
        (lambda r: r.top([1, 2]), "one user or one item at a time"),
        (lambda r: r.top(1, 0), "1 or more"),
        (lambda r: r.predict([1, 2], [1, 2, 3]), "one item for each user"),
    ],
)
def test_bad_questions_get_one_clear_message(fitted, ask, message):
    with pytest.raises(InputError, match=message):
        ask(fitted)


def test_the_command_writes_lists_and_a_model_that_predict_applies(fitted, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    genres().to_csv("ratings.csv", index=False)
    TITLES.to_csv("titles.csv", index=False)
    asked = ["--for", "7", "--rate", "Horror 41=5", "--similar", "25"]
    assert run(["recommend", "ratings.csv", "--titles", "titles.csv", *asked, "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["evaluation"] == fitted.to_dict()["evaluation"]
    assert [row["item"] for row in printed["asked"][0]["items"]] == fitted.top(7)["item"].tolist()
    assert len(pd.read_csv("trynext-out/recommendations.csv")) == 1200
    assert "Number of factors" in (tmp_path / "trynext-out/report.html").read_text(encoding="utf-8")
    assert trynext.load_model("trynext-out/model.skops").top(7).equals(fitted.top(7))

    (tmp_path / "new.csv").write_text('item,user\n25,"1"\n25,500\n')
    assert run(["predict", "trynext-out/model.skops", "new.csv", "--to", "predicted.csv"]) == 0
    predicted = pd.read_csv("predicted.csv")
    assert predicted["prediction"].tolist() == pytest.approx(fitted.predict([1, 500], 25))
    assert predicted["new_user"].tolist() == [False, True]


def test_a_lucky_gain_on_few_ratings_earns_no_factors():
    before = np.ones(40)
    assert not factorization._is_better(before + np.tile([-0.9, 0.8], 20), before)
    assert factorization._is_better(before - 0.05, before)


def test_the_best_items_are_those_of_a_stable_sort_with_the_rated_ones_last():
    rng = np.random.default_rng(0)
    scores, rated = rng.integers(6, size=(50, 12)).astype(np.float32), rng.random((50, 12)) < 0.5
    expected = np.argsort(-np.where(rated, -np.inf, scores), axis=1, kind="stable")[:, :7]
    np.testing.assert_array_equal(ranking.best_items(scores, sparse.csr_array(rated), 7)[0], expected)


def with_a_change_of_heart():
    """The last fifth of the ratings, which come after day 80, are the opposite of what the rest predict."""
    ratings = planted().sample(frac=1, random_state=0, ignore_index=True)
    day = np.arange(len(ratings)) * 100 // len(ratings)
    return ratings.assign(rating=ratings.rating.where(day < 80, 6 - ratings.rating)), day


@pytest.mark.parametrize(
    ("name", "spelled"),
    [
        ("when", lambda day: pd.to_datetime(day, unit="D")),
        ("when", lambda day: pd.to_datetime(day, unit="D").strftime("%d %b %Y")),
        ("time", lambda day: 1_600_000_000 + 86_400 * day),
    ],
)
def test_dated_ratings_are_scored_on_the_latest(name, spelled):
    ratings, day = with_a_change_of_heart()
    released = pd.to_datetime(ratings["item"], unit="D")
    result = trynext.recommend(ratings.assign(release_date=released, **{name: spelled(day)}), factors=2)
    past, future = ratings[day < 80], ratings[day >= 80]
    assert (result.in_time, result.columns["time"], result.measured.held_out) == (True, name, len(future))
    assert result.measured.value("mean", "mae") == pytest.approx((future.rating - past.rating.mean()).abs().mean())
    assert result.measured.value("trynext", "rmse") > result.measured.value("mean", "rmse")


def test_the_time_can_be_named_or_ignored():
    ratings, day = with_a_change_of_heart()
    assert trynext.recommend(ratings.assign(week=day), time="week", factors=0).in_time
    assert "time" not in trynext.recommend(ratings.assign(timestamp=day), time=False, factors=0).columns
    assert "may flatter" in str(trynext.recommend(ratings.assign(week=1), time="week", factors=0))
    with pytest.raises(InputError, match='Did you mean "week"'):
        trynext.recommend(ratings.assign(week=day), time="weak")


def test_the_latest_of_repeated_ratings_counts_wherever_its_row_is():
    ratings = planted().assign(timestamp=lambda rows: np.arange(len(rows)))
    outdated = ratings[:50].assign(rating=9, timestamp=-1)
    assert trynext.recommend(pd.concat([ratings, outdated]), factors=0).scale == (1, 5)
