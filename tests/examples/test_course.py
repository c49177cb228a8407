"""The course example on small generated files of the course's form, against NumPy, SciPy and scikit-learn."""

import numpy as np
import pytest
from PIL import Image
from scipy import optimize, stats
from scipy.io import savemat
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.metrics import f1_score
from sklearn.svm import SVC

from examples.commands import run
from examples.course import digits, regression, svm, unsupervised
from examples.course.commands import app
from examples.course.known import written_like


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def write(path, X, y, **options):
    np.savetxt(path, np.column_stack([X, y]), delimiter=",", fmt="%.17g", comments="", **options)


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def least_squares(X, y):
    return np.linalg.lstsq(with_ones(X), y)[0]


def logistic_theta(X, y, penalty):
    """The minimum of the course's J."""
    A, spared = with_ones(X), np.arange(X.shape[1] + 1) > 0

    def gradient(theta):
        return A.T @ (expit(A @ theta) - y) + penalty * theta * spared

    return optimize.root(gradient, np.zeros(A.shape[1])).x


def test_linear_regression_matches_the_normal_equation_and_a_plain_loop(tmp_path, rng):
    X = rng.uniform(5, 20, (40, 2))
    y = X @ [1.2, 0.3] - 4 + rng.normal(size=40)
    write(tmp_path / "house_prices.csv", X[:, 0], y, header="size,price")
    write(tmp_path / "ex1data1.txt", X[:, 0], y)
    write(tmp_path / "ex1data2.txt", X, y)
    A, theta = with_ones(X[:, 0]), np.zeros(2)
    for _ in range(1500):
        theta -= 0.01 * A.T @ (A @ theta - y) / len(y)

    start, descended, converged, solved = regression.one_variable(tmp_path).values()
    assert start == pytest.approx(np.mean(y**2) / 2)
    assert descended == pytest.approx(theta)
    assert converged == "no"
    assert solved == pytest.approx(least_squares(X[:, 0], y))
    assert regression.house_prices(tmp_path)["price of 1,200 ft²"] == pytest.approx(solved @ [1, 1200])
    assert [*regression.many_variables(tmp_path).values()] == [pytest.approx(least_squares(X, y) @ [1, 1650, 3])]


def test_logistic_regression_minimizes_the_courses_cost(tmp_path, rng):
    X = rng.uniform(-1, 1, (80, 2))
    y = (X[:, 0] + X[:, 1] ** 2 + rng.normal(0, 0.4, 80) > 0.3).astype(int)
    write(tmp_path / "ex2data1.txt", X, y)
    write(tmp_path / "ex2data2.txt", X, y)
    powers = np.column_stack([X[:, 0] ** (n - k) * X[:, 1] ** k for n in range(1, 7) for k in range(n + 1)])

    assert regression.logistic(tmp_path)["θ"] == pytest.approx(logistic_theta(X, y, 0), rel=1e-4)
    accuracy = np.mean((with_ones(powers) @ logistic_theta(powers, y, 1) > 0) == y)
    assert [*regression.regularized(tmp_path).values()] == [accuracy]


def test_a_line_has_bias_a_polynomial_has_variance_and_lambda_is_the_courses(tmp_path, rng):
    x = np.concatenate([np.linspace(-45, 40, 12), rng.uniform(-50, 50, 80)])[:, None]
    y = 0.012 * x**2 + 0.4 * x + rng.normal(0, 2, x.shape)
    parts = {"": slice(12), "val": slice(12, 52), "test": slice(52, None)}
    savemat(tmp_path / "ex5data1.mat", {n + p: v[rows] for p, rows in parts.items() for n, v in (("X", x), ("y", y))})
    powers = x ** np.arange(1, 9)
    A = with_ones((powers - powers[:12].mean(axis=0)) / powers[:12].std(axis=0, ddof=1))

    def cost(penalty, part):
        theta = np.linalg.solve(A[:12].T @ A[:12] + penalty * np.diag(np.arange(9) > 0), A[:12].T @ y[:12])
        return np.mean((A @ theta - y)[parts[part]] ** 2) / 2

    best, found = min(regression.LAMBDAS, key=lambda each: cost(each, "val")), regression.bias_and_variance(tmp_path)
    assert (found["straight line"], found["degree 8, λ = 0"]) == ("high_bias", "high_variance")
    assert found["best λ"] == pytest.approx(best)
    assert [found["validation J"], found["test J"]] == pytest.approx([cost(best, "val"), cost(best, "test")])


def test_svms_use_the_courses_kernel_and_c(tmp_path, rng):
    X = rng.uniform(-0.5, 0.5, (120, 2))
    y = (np.hypot(*X.T) + rng.normal(0, 0.05, 120) > 0.38).astype(int)
    savemat(tmp_path / "ex6data3.mat", {"X": X[:60], "y": y[:60, None], "Xval": X[60:], "yval": y[60:, None]})
    kernel = np.exp(-cdist(X, X[:60], "sqeuclidean") / (2 * 0.1**2))
    error = 1 - SVC(C=1, kernel="precomputed").fit(kernel[:60], y[:60]).score(kernel[60:], y[60:])
    found = svm.gaussian_svm(tmp_path)
    assert found["error at C = 1, σ = 0.1"] == pytest.approx(error)
    assert found["best validation error"] <= error

    words = (rng.random((120, 30)) < 0.2 + 0.15 * y[:, None]).astype(np.uint8)
    savemat(tmp_path / "spamTrain.mat", {"X": words[:60], "y": y[:60, None]})
    savemat(tmp_path / "spamTest.mat", {"Xtest": words[60:], "ytest": y[60:, None]})
    flagged = SVC(C=0.1, kernel="linear").fit(words[:60], y[:60]).predict(words)
    expected = [np.mean((flagged == y)[:60]), np.mean((flagged == y)[60:]), flagged[60:][y[60:] == 0].mean()]
    assert [*svm.spam(tmp_path).values()] == pytest.approx(expected)


def test_k_means_and_pca_find_what_was_planted(tmp_path, rng):
    blobs = np.array([[2, 5], [3, 1], [6, 3]])[:, None] + rng.normal(0, 0.2, (3, 20, 2))
    X = blobs.reshape(-1, 2) @ [[1, 3], [0, 1]]
    savemat(tmp_path / "ex7data2.mat", {"X": blobs.reshape(-1, 2)})
    savemat(tmp_path / "ex7data1.mat", {"X": X})
    assert np.array(unsupervised.k_means(tmp_path)["centers"]) == pytest.approx(blobs.mean(axis=1))
    found = unsupervised.pca(tmp_path)
    assert found["first component"] == pytest.approx([0.5**0.5] * 2)
    assert found["variance kept"] == pytest.approx((1 + np.corrcoef(X.T)[0, 1]) / 2)


@pytest.mark.parametrize(("exercise", "number"), [(unsupervised.servers, 1), (unsupervised.many_servers, 2)])
def test_epsilon_is_the_best_of_even_steps_of_the_density(tmp_path, rng, exercise, number):
    X, X_val, y_val = rng.normal(10, 2, (100, 3)), rng.normal(10, 2, (60, 3)), (np.arange(60) < 8).astype(int)
    X_val[:8] += 3
    savemat(tmp_path / f"ex8data{number}.mat", {"X": X, "Xval": X_val, "yval": y_val[:, None]})
    p, p_val = (stats.norm(X.mean(axis=0), X.std(axis=0)).pdf(rows).prod(axis=1) for rows in (X, X_val))
    steps = p_val.min() + np.ptp(p_val) / 1000 * np.arange(1, 1001)
    flags = p_val < steps[:, None]
    epsilon = steps[np.argmax((flags @ y_val) / (flags.sum(axis=1) + 8))]

    found = exercise(tmp_path)
    assert [found["ε"], found["F1"]] == pytest.approx([epsilon, f1_score(y_val, p_val < epsilon)])
    assert found["outliers"] == (p < epsilon).sum()
    assert found["F1 of the best of all thresholds"] >= found["F1"] - 1e-12


def test_check_passes_a_right_value_and_fails_a_wrong_one(tmp_path, rng, capsys):
    Image.fromarray(rng.integers(256, size=(12, 12, 3), dtype=np.uint8)).save(tmp_path / "bird_small.png")
    write(tmp_path / "ex1data2.txt", rng.random((9, 2)), rng.random(9))
    out = ["--out", str(tmp_path / "out")]
    assert run(app, ["check", str(tmp_path), "bird", *out]) == 0
    assert (tmp_path / "out" / "bird-palette.html").exists()
    assert run(app, ["check", str(tmp_path), "many_variables", *out]) == 1
    assert "DIFFERS from 293081.46" in capsys.readouterr().out
    for missing in ("spam", "logistic", "no_such_exercise"):
        assert run(app, ["check", str(tmp_path), missing, *out]) == 2


def test_values_are_compared_to_the_digits_that_are_known():
    assert written_like([-3.63029, 8.9908e-5, 117], "-3.6303 8.99e-05 117") == "-3.6303 8.99e-05 117"
    assert written_like(-3.6304, "-3.6303") != "-3.6303"
    assert written_like([1, 2], "1") != "1"


def test_descent_gives_theta_in_original_units_and_explains_divergence(tmp_path, rng, capsys):
    X = rng.uniform([800, 1], [4000, 5], (30, 2))
    y = X @ [140, -9000] + rng.normal(90_000, 5000, 30)
    write(file := tmp_path / "houses.txt", X, y)
    assert run(app, ["descent", str(file), "--rate", "0.3", "--steps", "200"]) == 0
    _, first, *_, last, theta, verdict = capsys.readouterr().out.splitlines()
    assert [float(part) for part in theta[5:-1].split(",")] == pytest.approx(least_squares(X, y), rel=1e-5)
    assert [float(part) for part in first.split()] == pytest.approx([0, np.mean(y**2) / 2], rel=1e-5)
    assert (last.split()[0], verdict) == ("200", "Converged.")
    assert run(app, ["descent", str(file), "--no-scale"]) == 2
    assert "diverged" in capsys.readouterr().err


def test_moved_digits_help_where_digits_move_and_noise_does_not(tmp_path, rng, capsys):
    images, y = load_digits(return_X_y=True)
    placed = [np.roll(np.pad(x.reshape(8, 8), 3), rng.integers(-1, 2, 2), (0, 1)) for x in images[:300]]
    write(tmp_path / "digits.csv", np.reshape(placed, (300, -1)), y[:300])
    assert run(app, ["digits", str(tmp_path / "digits.csv"), "--out", str(tmp_path)]) == 0
    scores = {line[:28].strip(): float(line[28:33]) for line in capsys.readouterr().out.splitlines()[1:6]}
    assert scores["with shifted and rotated"] > max(scores["wide network"], scores["with noisy"]) + 0.05
    assert scores["one-vs-all"] > 0.3
    assert "data:image/png" in (tmp_path / "digits-components.html").read_text(encoding="utf-8")


def test_a_moved_digit_keeps_its_ink_and_stays_near_its_place(rng):
    image = np.pad(np.ones((12, 4)), [(8, 8), (12, 12)])
    moved = digits.shifted_and_rotated(np.tile(image.ravel(), (50, 1)), rng).reshape(50, 28, 28)
    offsets = moved.sum(axis=1) @ np.arange(28) / image.sum() - 13.5
    assert moved.sum(axis=(1, 2)) == pytest.approx(image.sum(), rel=0.02)
    assert 1 < np.abs(offsets).max() < 28 * digits.MOST_SHIFT + 0.2
