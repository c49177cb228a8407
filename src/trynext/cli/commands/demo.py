from functools import partial

from trynext.cli.advising import answer, emit_diagnosis
from trynext.cli.emit import Output
from trynext.engine.backends import workers


def command(*, model: str = "tree", output: Output = Output()) -> None:
    """Diagnose a model on the Wisconsin breast cancer data, which comes with scikit-learn.

    Parameters
    ----------
    model
        The named model to start from.
    """
    output.folder()
    workers.warm_for(None, drawing=True)

    from sklearn.datasets import load_breast_cancer

    from trynext.advice.diagnose.call import diagnose

    data = load_breast_cancer(as_frame=True)
    answer(partial(diagnose, model, data.data, data.target_names[data.target]), partial(emit_diagnosis, output=output))
