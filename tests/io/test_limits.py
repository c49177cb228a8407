import gzip
import io

import pandas as pd
import pyarrow as pa
import pytest

from trynext import InputError, read_table
from trynext.cli.app import run
from trynext.io import limits
from trynext.io.batch import ReadRequest
from trynext.io.chunks import read_chunks


def test_too_many_rows_are_refused_from_the_first_block_but_can_be_streamed(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_ROWS", 5000)
    monkeypatch.setattr(ReadRequest, "block_bytes", 16_000)
    (path := tmp_path / "long.csv").write_text("a,b\n" + "1,2\n" * 40_000)
    with path.open("rb") as file:
        with pytest.raises(InputError, match=r"about [34]\d,\d{3} rows, and the limit is 5,000.*trynext stream.*Dask"):
            read_table(file)
        assert file.tell() == 16_000
    assert sum(len(chunk.frame) for chunk in read_chunks(path)) == 40_000


@pytest.mark.parametrize("save", [pd.DataFrame.to_parquet, lambda frame: gzip.compress(frame.to_csv().encode())])
def test_too_many_cells(monkeypatch, save):
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    with pytest.raises(InputError, match="cells, and the limit is 100"):
        read_table(io.BytesIO(save(pd.DataFrame({"a": range(60), "b": 1.5}))))


def test_too_many_columns():
    with pytest.raises(InputError, match="100,001 columns, and the limit is 100,000"):
        read_table(io.StringIO("a," * 100_000 + "a\n" + "1," * 100_000 + "1\n"))


@pytest.mark.parametrize("text", ["a,b\n1,x\n2,{}\n", '{{"b": "x"}}\n\n{{"b": "{}"}}\n'])
def test_too_long_a_cell(monkeypatch, text):
    monkeypatch.setattr(limits, "MAX_CELL_BYTES", 1000)
    with pytest.raises(InputError, match="cell on line 3"):
        read_table(io.StringIO(text.format("x" * 1001)))


def test_running_out_of_memory_after_the_file_is_read_is_a_message(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(pd.DataFrame, "drop", lambda *args, **options: bytearray(2**60))
    (tmp_path / "rows.csv").write_text("a,b\n1,2\n")
    assert run(["learning-curve", str(tmp_path / "rows.csv"), "--target=b", "--jobs=1"]) == 2
    assert "does not fit in this machine's memory. Use `trynext stream`" in capsys.readouterr().err


def test_under_a_cap_on_memory_one_thread_reads(monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr(pa, "cpu_count", lambda: 8)
    for cap, threads in (resource.RLIM_INFINITY, 8), (2**32, 1):
        monkeypatch.setattr(resource, "getrlimit", lambda kind, cap=cap: (cap, cap))
        assert limits.threads() == threads
