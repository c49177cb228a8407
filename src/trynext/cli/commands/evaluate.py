from trynext.cli.arguments import File, Reading
from trynext.cli.emit import Content, Output, emit
from trynext.cli.evaluating import Predictor, Scoring, load, options_of, roles


def command(
    file: File,
    *,
    predictor: Predictor = Predictor(),
    scoring: Scoring = Scoring(),
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Diagnose any model from its predictions, without fitting it.

    Writes suspect_labels.csv and worst_rows.csv, with each row's own values, and the code of each step. For a
    function, predictions.csv has its answer for each row.
    """
    from trynext.advice.evaluate.run import evaluate
    from trynext.store.place import Store, folder_of

    output.folder()
    given = load(file, predictor, scoring, reading)
    table, answers = given.table, predictor.answers_file()
    evaluation = evaluate(
        given.model,
        given.X,
        given.y,
        human=scoring.human,
        by=table.frame[table.columns(scoring.by, "--by")],
        batch_size=predictor.batch_size,
        answers=answers,
        store=Store(folder_of(), data=table.name, model=predictor.model),
        note=scoring.note,
        **roles(table, scoring),
        **options_of(scoring),
    )
    lists = {"suspect_labels.csv": evaluation.errors.suspect_labels, "worst_rows.csv": evaluation.errors.worst_rows}
    files: dict[str, Content] = {
        name: table.beside(rows.drop(columns="text", errors="ignore"), rows["row"].tolist())
        for name, rows in lists.items()
    }
    files |= {f"step_{place}.py": step.code for place, step in enumerate(evaluation.steps, 1) if step.code}
    if evaluation.inputs.source.is_function:
        answered = evaluation.inputs.given
        names = ["prediction"] if answered.shape[1] == 1 else [f"probability_{name}" for name in answered]
        files["predictions.csv"] = table.beside(answered.set_axis(names, axis=1))
    emit(evaluation, output, table, files, supersedes="step_*.py")
    if answers and not predictor.answers:
        answers.unlink(missing_ok=True)
