"""The command line."""

from pathlib import Path
from typing import Any

import numpy as np
from cyclopts import App

from examples.commands import save_report
from trynext import Folder, InputError

from .digits import TEST_SHARE, recognize
from .files import table
from .known import KNOWN, written_like
from .regression import descend

OUT = Path("trynext-out")
HISTORY_LINES = 11

app = App(
    name="python -m examples.course",
    help="The exercises of Andrew Ng's Machine Learning course, worked with trynext.",
    version_flags=[],
)


@app.command
def check(data: Path, *exercises: str, out: Path = OUT) -> int:
    """Work the exercises, and compare each value with the known one. Exits with 1 if any differs.

    Parameters
    ----------
    data
        The folder of the course's files.
    exercises
        Names from the headings of the output. By default, all.
    out
        The folder for the reports.
    """
    named = {exercise.__name__: exercise for exercise in KNOWN}
    for name in sorted(set(exercises) - named.keys()):
        raise InputError(f'There is no exercise "{name}". Choose from {", ".join(named)}.')
    folder, agreed = Folder(out), []
    folder.check()
    for name in exercises or named:
        answers = named[name](data)
        print(name)
        for question, known in KNOWN[named[name]].items():
            found = written_like(answers[question], known)
            agreed.append(found == known)
            print(f"  {question:<34} {found}  {'ok' if agreed[-1] else f'DIFFERS from {known}'}")
        _save({title: each for title, each in answers.items() if hasattr(each, "save_html")}, name, folder)
    print(f"{sum(agreed)} of {len(agreed)} agree with the course.")
    return 0 if all(agreed) else 1


@app.command
def descent(file: Path, *, rate: float = 0.01, steps: int = 1500, scale: bool = True, header: bool = False) -> None:
    """Run batch gradient descent from θ = 0: logistic regression for a target of 0 and 1, and else linear.

    Parameters
    ----------
    file
        Numbers, with the target in the last column.
    rate
        The learning rate α.
    steps
        The number of steps.
    scale
        Standardize the columns first. θ is in their original units either way.
    header
        The first line holds names.
    """
    model, converged = descend(*table(file, header), rate, steps, scale)
    history = model.cost_history_
    print(f"{'step':>8}  J")
    for step in np.unique(np.geomspace(1, len(history), HISTORY_LINES).round().astype(int) - 1):
        print(f"{step:>8,}  {history[step]:.6g}")
    print(f"θ = ({', '.join(f'{value:.6g}' for value in model.theta_)})")
    print("Converged." if converged else "Not converged: take more steps, or change --rate or --scale.")


@app.command
def digits(file: Path, *, out: Path = OUT) -> None:
    """Recognize digits by one-vs-all and by a network, try two kinds of synthetic data, and draw the components.

    Parameters
    ----------
    file
        A square image on each line, with the digit last and no header.
    out
        The folder for the reports.
    """
    folder = Folder(out)
    folder.check()
    result = recognize(*table(file))
    models, synthetic = result.models, result.synthetic
    one_vs_all, network = models.param_range
    print(f"Accuracy on the {TEST_SHARE:.0%} of images held out, and gains with their 90% intervals")
    print(f"  {'one-vs-all':<26}{models.test[0, 0]:.3f}")
    print(f"  {'network':<26}{models.test[1, 0]:.3f}  {models.gain(network, one_vs_all).signed()} over one-vs-all")
    print(f"  {'wide network':<26}{synthetic.test[0, 0]:.3f}")
    for augment, (score,) in zip(synthetic.param_range[1:], synthetic.test[1:], strict=True):
        title = f"with {augment.__name__.replace('_', ' ')}"
        print(f"  {title:<26}{score:.3f}  {synthetic.gain(augment, None).signed()} over the wide network")
    print(f"{result.components.n_components} components keep {result.components.variance:.0%} of the variance.")
    _save(vars(result), "digits", folder)


def _save(results: dict[str, Any], exercise: str, folder: Folder) -> None:
    for title, result in results.items():
        save_report(result, f"{exercise}-{title}.html", folder)
