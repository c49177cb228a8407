import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score, calinski_harabasz_score
from sklearn.preprocessing import scale

import trynext
from trynext.errors import InputError
from trynext.tasks.cluster.partitions import KMeansPath, agreement


def on_a_grid(k, rows=30, seed=0):
    """Clusters that are 10 deviations apart, in columns of very different units."""
    centers = 10 * np.column_stack(np.divmod(np.arange(k), 4))
    points, truth = make_blobs([rows] * k, centers=centers, random_state=seed)
    return points * [1000, 0.01], truth


@pytest.mark.parametrize("k", [2, 5, 9, 15])
def test_the_planted_clusters_are_found(k):
    points, truth = on_a_grid(k)
    result = trynext.cluster(points)
    assert (result.k, result.structure) == (k, "separated")
    assert adjusted_rand_score(truth, result.labels) == 1


@pytest.mark.parametrize("noise", ["uniform", "normal", "lognormal"])
@pytest.mark.parametrize("shape", [(50, 1), (400, 1), (200, 2), (100, 20)])
def test_points_with_no_clusters_get_no_invented_elbow(noise, shape):
    result = trynext.cluster(getattr(np.random.default_rng([2, *shape]), noise)(size=shape))
    assert (result.k, result.structure) == (1, "none")
    assert not result.labels.any()
    assert result.page().blocks[0].label == "No clusters"


def test_categories_and_counts_do_not_pass_for_clusters():
    rng = np.random.default_rng(0)
    columns = {"size": rng.normal(size=200), "stars": rng.integers(1, 6, 200), "region": rng.choice(list("NSEW"), 200)}
    assert trynext.cluster(pd.DataFrame(columns)).k == 1


def test_bent_clusters_are_found_whole():
    points, truth = make_moons(150, noise=0.05, random_state=0)
    assert adjusted_rand_score(truth, trynext.cluster(points).labels) == 1


def test_a_given_k_segments_smooth_data_as_tightly_as_scikit_learn():
    points = scale(np.random.default_rng(0).normal(size=(300, 2)) @ [[1, 0.7], [0, 0.7]])
    result = trynext.cluster(points, 3, max_k=5)
    assert (result.k, result.natural_k, result.structure) == (3, 1, "segments")
    inertia = ((points - result.centers.to_numpy()[result.labels]) ** 2).sum()
    assert inertia == pytest.approx(KMeans(3, n_init=10, random_state=0).fit(points).inertia_, rel=0.01)
    assert result.sizes.tolist() == sorted(result.sizes, reverse=True)


def test_a_given_k_says_the_same_as_the_evidence_whenever_it_is_read():
    points, _ = make_blobs([300] * 3, centers=[[0, 0], [3, 0], [1.5, 2.6]], random_state=0)
    natural, given = trynext.cluster(points, max_k=5), trynext.cluster(points, 3, max_k=5)
    points[:] = 0
    assert (given.natural_k, given.structure) == (natural.k, natural.structure) == (3, "overlapping")
    assert adjusted_rand_score(natural.labels, given.labels) > 0.95


def test_ward_gives_scipys_clusters_and_a_dendrogram():
    points = np.random.default_rng(0).normal(size=(80, 3))
    result = trynext.cluster(points, 4, method="ward", max_k=5)
    expected = hierarchy.fcluster(hierarchy.linkage(scale(points), "ward"), 4, "maxclust")
    assert adjusted_rand_score(expected, result.labels) == 1
    assert (result.predict(points) == result.labels).all()
    assert result.page().blocks[3].blocks[0].title == "Dendrogram"


def test_the_evidence_holds_scikit_learns_variance_ratio():
    points, truth = on_a_grid(6)
    evidence = trynext.cluster(scale(points), max_k=8).evidence.set_index("k")
    assert evidence.variance_ratio[6] == pytest.approx(calinski_harabasz_score(scale(points), truth))
    assert evidence.gap.idxmax() == 6
    assert evidence.stability[6] == 1


def test_a_sweep_is_as_tight_as_scikit_learn_at_every_k():
    points = np.random.default_rng(0).normal(size=(200, 3))
    for k, partition in enumerate(KMeansPath(points, 6, restarts=2), start=1):
        assert partition.inertia == pytest.approx(((points - partition.centers[partition.labels]) ** 2).sum())
        assert partition.inertia < 1.05 * KMeans(k, n_init=3, random_state=0).fit(points).inertia_


@pytest.mark.parametrize("sizes", [(1, 1), (1, 4), (3, 5), (40, 40)])
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_agreement_is_the_adjusted_rand_index(sizes):
    first, second = np.random.default_rng(0).integers(sizes, size=(60, 2)).T
    assert agreement(first, second) == pytest.approx(adjusted_rand_score(first, second))


@pytest.mark.parametrize("method", ["kmeans", "ward"])
def test_rows_outside_the_sample_join_the_right_cluster(method, monkeypatch):
    for limit in ("EVIDENCE_ROWS", "WARD_ROWS"):
        monkeypatch.setattr(f"trynext.tasks.cluster.fit.{limit}", 150)
    points, truth = on_a_grid(3, rows=1000)
    assert adjusted_rand_score(truth, trynext.cluster(points, method=method, max_k=6).labels) == 1


def test_one_wild_value_does_not_squash_the_clusters():
    points, truth = on_a_grid(3, rows=60)
    points[0, 1] = 1e9
    result = trynext.cluster(points, max_k=8)
    assert adjusted_rand_score(truth[1:], result.labels[1:]) == 1
    assert "1 extreme value" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "at least 1"),
        ({"k": 2.5}, "whole number"),
        ({"k": 5}, "from 4 distinct rows"),
        ({"k": 50}, "Choose a smaller k"),
        ({"k": 5, "method": "ward"}, "from 4 distinct rows"),
        ({"method": "wards"}, 'Did you mean "ward"'),
        ({"max_k": 1}, "2 to 100"),
    ],
)
def test_bad_options_get_one_clear_message(options, message):
    with pytest.raises(InputError, match=message):
        trynext.cluster(np.tile([[0.5, 1], [2, 3], [4, 9], [7, 2]], (3, 1)), **options)


def test_the_lead_names_the_columns_when_only_some_divide_the_clusters():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"age": rng.normal(np.repeat([20, 60], 40)), "plan": rng.choice(["a", "b"], 80)})
    assert trynext.cluster(rows, max_k=4).page().blocks[0].text.startswith("Measured by age, few rows")


def along_a_column(sizes, apart):
    rng = np.random.default_rng(0)
    place = np.repeat(np.arange(len(sizes)), sizes)
    return pd.DataFrame({"noise": rng.normal(size=len(place)), "age": rng.normal(apart * place)})


def test_a_cluster_that_holds_most_rows_is_described_by_the_column_that_sets_it_apart():
    rows = along_a_column([460, 40], 12)
    usual, old = rows.age[:460].mean(), rows.age[460:].mean()
    assert trynext.cluster(rows, max_k=4).descriptions[0] == f"low age ({usual:.3f} against {old:.2f})"


def test_a_cluster_between_two_others_is_described_by_its_range():
    result = trynext.cluster(along_a_column([100, 120, 100], 12), max_k=4)
    words = result.descriptions[0].split()
    assert words[:3] == ["age", "is", "between"]
    assert 6 < float(words[3]) < 11 < 13 < float(words[5]) < 18
    assert "noise" not in " ".join(result.descriptions)


@pytest.mark.parametrize("method", ["kmeans", "ward"])
@pytest.mark.parametrize(("apart", "gap"), [(4.2, False), (8, True)])
def test_a_gap_is_claimed_only_where_there_is_one(method, apart, gap):
    lead = trynext.cluster(along_a_column([400, 400], apart), method=method, max_k=3).page().blocks[0]
    assert ("ew rows lie between" in lead.text, "0 and 1 touch" in lead.text) == (gap, not gap)


def test_rings_have_a_gap_and_the_outer_one_is_on_both_sides_of_the_inner():
    result = trynext.cluster(make_circles((320, 280), noise=0.03, factor=0.4, random_state=0)[0])
    assert result.page().blocks[0].text.startswith("Few rows lie between")
    assert " is not between " in result.descriptions[0]
