"""The newcomer's notebook runs, and what its text says of the made-up customers is true."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples" / "first_model.ipynb"
CLAIMS = """
assert diagnosis.verdict == "leak"
assert diagnosis.score.value > 0.99
assert improved.test_score.value > diagnosis.honest_score.value + 0.05
assert (model.predict(X) == improved.estimator.predict(X)).all()
assert (model.predict(X) == model.predict(X.assign(closing_bill=0.0))).all()
"""


def test_the_notebook_goes_from_a_csv_to_a_better_model(tmp_path, monkeypatch):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    notebook.cells.append(nbformat.v4.new_code_cell(CLAIMS))
    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    # One worker process is enough, and each takes seconds to start.
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")

    NotebookClient(notebook, timeout=600, startup_timeout=300, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    pages = [output.data["text/html"] for output in outputs if "text/html" in output.get("data", {})]
    assert sum("closing_bill" in page and "<svg" in page for page in pages) >= 1
    assert not [output.text for output in outputs if "Warning" in output.get("text", "")]
