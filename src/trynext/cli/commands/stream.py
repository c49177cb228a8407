"""`trynext stream`."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from trynext.cli.arguments import Names, Seed
from trynext.cli.emit import Content, Output, emit
from trynext.cli.reading import File, Reading


def command(
    file: File,
    *,
    target: str,
    model: str = "descent",
    scoring: str | None = None,
    task: Literal["classification", "regression"] | None = None,
    positive: str | None = None,
    drop: Names = (),
    learning_rate: float | None = None,
    batch_size: int | None = None,
    passes: int = 1,
    shuffle: bool | None = None,
    window: int | None = None,
    checkpoint: Path | None = None,
    checkpoint_seconds: float = 10.0,
    seed: Seed = 0,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Learn from a file of any size, or from a pipe.

    Parameters
    ----------
    target
        The column to predict.
    model
        descent, network, bayes, or your own FILE.py:OBJECT with partial_fit.
    scoring
        A score such as roc_auc, accuracy, f1, log_loss, r2 or mae. By default it suits the target.
    task
        What the target is, if its first values leave doubt.
    positive
        The class of interest. By default 1, or else the rarer of two.
    drop
        A column to leave out. Repeat for more.
    learning_rate
        A fixed rate for gradient descent. By default several rates race.
    batch_size
        Rows in each update; 1 is stochastic gradient descent. By default it grows as rows come.
    passes
        How many times to go through the rows.
    shuffle
        Mix the rows, through a temporary file. The default for several passes, and for a file sorted by its target,
        unless the rows are in order of a date.
    window
        How many of the latest rows the score and the cost are taken over.
    checkpoint
        A file to save the progress in. If it exists, the learning goes on from there.
    checkpoint_seconds
        The time between checkpoints.
    """
    from trynext.cli.live import follow
    from trynext.codegen.loading import load_object
    from trynext.store.saved import save_model
    from trynext.tasks.stream import stream

    output.folder()
    records = stream(
        file,
        target,
        load_object(model).value if ".py" in model or ":" in model else model,
        scoring,
        task=task,
        positive=positive,
        drop=drop,
        learning_rate=learning_rate,
        batch_size=batch_size,
        passes=passes,
        shuffle=shuffle,
        window=window,
        checkpoint=checkpoint,
        checkpoint_seconds=checkpoint_seconds,
        reading=reading,
        random_state=seed,
    )
    last, stopped = follow(records)
    files: dict[str, Content] = {}
    if last.verdict != "diverging":
        files["model.skops"] = lambda path: save_model(last.model, path, last.layout, target=last.target)
    if last.malformed:
        files["malformed.csv"] = last.malformed_lines
    emit(
        last,
        output,
        replace(last.opening, name=f"the start of {last.opening.name}"),
        files,
        supersedes="malformed*.csv",
    )
    if stopped:
        raise stopped
