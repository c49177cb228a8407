from dataclasses import replace

from trynext.cli.arguments import File, Reading
from trynext.cli.emit import Output, code_files, emit, mistake_files
from trynext.cli.evaluating import Predictor, Scoring, load, old_version, options_of, roles
from trynext.cli.gate import Gate, GateFailed
from trynext.display.words import count


def command(
    file: File,
    *,
    predictor: Predictor = Predictor(),
    scoring: Scoring = Scoring(),
    later: str | None = None,
    against: str | None = None,
    gate: Gate = Gate(),
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Diagnose any model from its predictions, without fitting it.

    Writes suspect_labels.csv and worst_rows.csv, with each row's own values, and the code of each step. For a
    function, predictions.csv has its answer for each row.

    Parameters
    ----------
    later
        A file of rows that came later, with or without the target. The report says what changed, and to_label.csv
        lists the rows whose labels would settle what it cannot.
    against
        A file of an earlier version's predictions. Rows are paired by --id, or else by their order.
    """
    import pandas as pd

    from trynext.advice.evaluate.run import evaluate
    from trynext.store.place import Store, folder_of

    gate.check(paired=against is not None)
    output.folder()
    given = load(file, predictor, scoring, reading)
    table, answers = given.table, predictor.answers_file()
    after = load(later, predictor, scoring, reading, given) if later else None
    target = None if given.y is None else str(given.y.name)
    options = options_of(scoring)
    options["store"] = Store(folder_of(), data=table.name, model=predictor.model)
    evaluation = evaluate(
        given.model,
        given.X,
        given.y,
        human=scoring.human,
        by=table.frame[table.columns(scoring.by, "--by")],
        later=after and (after.X, after.y, None if predictor.model else after.model),
        against=old_version(against, predictor, replace(scoring, target=target), reading) if against else None,
        batch_size=predictor.batch_size,
        answers=answers,
        **roles(table, scoring),
        **options,
    )
    files = mistake_files(evaluation.errors, table) | code_files("step", evaluation.steps)
    if evaluation.inputs.source.is_function:
        files["predictions.csv"] = table.beside(evaluation.inputs.form.named(evaluation.inputs.given))
    if after and evaluation.mismatch and len(rows := evaluation.mismatch.to_label):
        files["to_label.csv"] = after.table.beside(pd.DataFrame({"row": rows}), rows.tolist())
    if evaluation.versions and evaluation.versions.comparable:
        files["changed_rows.csv"] = evaluation.versions.changed_rows
    if evaluation.mismatch:
        files |= code_files("cure", evaluation.mismatch.steps)
    emit(evaluation, output, [table, after.table] if after else table, files, supersedes="*_[0-9].py")
    if answers and not predictor.answers:
        answers.unlink(missing_ok=True)
    gate.enforce(evaluation.score, evaluation.predicted.data.metric.best, evaluation.versions)
    if gate != Gate() and (unscored := evaluation.inputs.unscored):
        raise GateFailed(f"The gate failed. The score leaves out {count(unscored, 'row')} with no prediction.")
