"""The command line."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cyclopts import App
from sklearn.base import clone

import trynext
from examples.commands import save_report
from trynext import Folder, InputError

from . import features, giveaways, mails
from .mails import GOOD, SPAM
from .model import SVM, logistic

OUT = Path("trynext-out")
MODEL = "spam.skops"
# With fewer of either kind, a word can look like a giveaway by chance.
FEWEST_MAILS = 20
# An ablation reads the mails anew for each family and fold.
ABLATION_FOLDS = 5
# The feature families overlap, so removing one alone costs little. They are removed cumulatively, down to the body.
BESIDE_THE_BODY = ["html", "links", "route", "sender", "headers", "subject"]

app = App(name="python -m examples.spam", help="A spam filter, built and checked with trynext.", version_flags=[])


@app.command
def train(
    data: Path,
    *,
    lost_mail_cost: float = 10,
    cap: str = "0.1%",
    folds: int = 10,
    out: Path = OUT,
    jobs: int | None = None,
) -> None:
    """Check the mails, choose a model and its threshold, and save the filter.

    Parameters
    ----------
    data
        A folder or a tar archive with one mail a file, in folders named ham and spam (or easy_ham, spam_2...).
        The SpamAssassin public corpus is at https://spamassassin.apache.org/old/publiccorpus/.
    lost_mail_cost
        How many spams in the inbox are as bad as one good mail lost.
    cap
        The most good mail that may be taken for spam.
    folds
        The number of folds behind the choice of model and threshold.
    out
        The folder for the filter and the reports.
    jobs
        The most cores to use. By default, all.
    """
    folder = Folder(out)
    folder.check()
    found = mails.collection(data)
    messages, y = [mail for mail, _ in found.values()], [label for _, label in found.values()]
    counted = f"{data} has {y.count(GOOD):,} good mails and {y.count(SPAM):,} spams."
    if min(y.count(GOOD), y.count(SPAM)) < FEWEST_MAILS:
        raise InputError(f"{counted} At least {FEWEST_MAILS} of each are needed. {mails.WHERE}")
    print(counted)
    cap, capped_folds = _measurable(cap, y.count(GOOD), folds)
    X = features.table(messages)
    leaks = giveaways.in_features(X, y)
    _show_giveaways("Words that give the collection away, in the raw headers", giveaways.in_headers(messages, y))
    _show_giveaways("Such words among the features, which the model will ignore", leaks)

    model = logistic(X.columns, leaks)
    options: dict[str, Any] = {"positive": SPAM, "cv": folds, "n_jobs": jobs}
    duel = trynext.optimizer_or_objective(model, X, y, rival=SVM, scoring=f"cost:fp={lost_mail_cost:g},fn=1", **options)
    print(f"\n{duel}")
    # One set of folds rarely tells the two apart. Over several, the SVM misreads fewer mails, so it wins a draw.
    if duel.gain is not None and duel.gain.high >= 0:
        model = clone(model).set_params(model=SVM)
    print(f"\nThe filter uses {type(model[-1]).__name__}.")

    capped_options: dict[str, Any] = options | {"cv": capped_folds}
    errors = trynext.error_analysis(model, X, y, scoring=f"recall_at_fpr:{cap}", **capped_options)
    assert errors.confusion is not None, "the target has classes"
    assert errors.tradeoff is not None, "the score sets a threshold"
    wrong = len(y) - int(np.trace(errors.confusion))
    print(f"Accuracy out of fold: {1 - wrong / len(y):.2%}, with {wrong:,} of {len(y):,} mails wrong.")
    capped = errors.tradeoff.decisions.iloc[-1]
    print(
        f"Under a cap of {cap} on false positives, with each fold's threshold chosen on the others: "
        f"recall {capped['recall']:.1%}, false positives {capped['false_positive_rate']:.2%}."
    )
    with folder.writing(MODEL) as scratch:
        trynext.save_model(errors.thresholded.fit(X, y), scratch)
    print(f"Filter, with a threshold of {errors.threshold:g}: {folder.place(MODEL)}")

    options["cv"] = min(folds, ABLATION_FOLDS)
    worth = trynext.ablate(model, X, y, BESIDE_THE_BODY, cumulative=True, scoring="accuracy", **options)
    print(f"\n{worth}")
    for name, result in {"objective": duel, "ablation": worth, "errors": errors}.items():
        save_report(result, f"spam-{name}.html", folder)
    # The reports name mails by row number.
    rows = "".join(f"{row} {name!a}\n" for row, name in enumerate(found))
    print(f"  The file of each row: {folder.write_text('spam-rows.txt', rows)}")


@app.command
def classify(file: Path, /, *more: Path, model: Path = OUT / MODEL) -> None:
    """Say whether each mail is spam.

    Parameters
    ----------
    file
        A mail with its headers, such as an .eml file.
    more
        Further mails.
    model
        The filter that `train` saved.
    """
    files = [file, *more]
    X = features.table(map(mails.read, files))
    fitted = trynext.load_model(model)
    if list(getattr(fitted, "feature_names_in_", ())) != list(X.columns):
        raise InputError(f"{model} is not a filter of this program's. Make one with the train command.")
    for each, label in zip(files, fitted.predict(X), strict=True):
        print(f"{label:<4}  {each}")


def _measurable(cap: str, good: int, folds: int) -> tuple[str, int]:
    """A cap and a number of folds that leave each fold enough good mails: half of 1 / cap."""
    if not re.fullmatch(r"\d*\.?\d+%?", cap):
        raise InputError(f'The cap must be a share such as 0.1%, not "{cap}".')
    most = int(2 * good * float(cap.removesuffix("%")) / (100 if cap.endswith("%") else 1))
    if most < 2:
        print(f"So few good mails cannot show a cap of {cap}, so it is raised to {(cap := f'{100 / good:.3g}%')}.")
    return cap, min(folds, max(2, most))


def _show_giveaways(title: str, found: pd.DataFrame) -> None:
    print(f"\n{title}:{'' if len(found) else ' none.'}")
    for place, word, spam, good in found.itertuples(index=False):
        print(f"  {place}: {word} is in {spam:.0%} of the spam and {good:.0%} of the good mail")
