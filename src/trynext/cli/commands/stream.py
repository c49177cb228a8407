from dataclasses import replace
from pathlib import Path

from trynext.cli.arguments import File, Names, Positive, Reading, Seed, Target, TaskKind, names_object
from trynext.cli.emit import Content, Output, emit, model_file


def command(
    file: File,
    *,
    target: Target,
    model: str = "descent",
    scoring: str | None = None,
    task: TaskKind = None,
    positive: Positive = None,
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
    model
        descent, network, bayes, or your own FILE.py:OBJECT with partial_fit.
    scoring
        A score such as roc_auc, accuracy, f1, log_loss, r2 or mae. By default it suits the target.
    drop
        A column to leave out. Repeat for more.
    learning_rate
        A fixed rate for gradient descent. By default several are tried side by side, and the best is kept.
    batch_size
        Rows in each update; 1 is stochastic gradient descent. By default it grows as rows come.
    passes
        How many times to go through the rows.
    shuffle
        Mix the rows on disk. The default for several passes or a file sorted by its target, unless in date order.
    window
        How many of the latest rows the score and the cost are taken over.
    checkpoint
        A file to save the progress in. If it exists, the learning goes on from there.
    checkpoint_seconds
        The time between checkpoints.
    """
    from trynext.cli.live import follow
    from trynext.codegen.loading import load_object
    from trynext.store.profile import Profile
    from trynext.tasks.stream import stream

    output.folder()
    records = stream(
        file,
        target,
        load_object(model).value if names_object(model) else model,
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
        start = last.opening.frame.filter(items=last.model.feature_names_in_)
        # Only the start of a long stream is kept, and other labels may have come after it.
        labels = start.select_dtypes(exclude="number").columns if last.rows > passes * len(start) else ()
        profile = Profile.of(start, open_ended=labels)
        files |= model_file(last.model, layout=last.layout, target=last.target, profile=profile)
    if last.malformed:
        files["malformed.csv"] = last.malformed_lines
    opening = replace(last.opening, name=f"the start of {last.opening.name}")
    emit(last, output, opening, files, supersedes="malformed*.csv")
    if stopped:
        raise stopped
