import io

import pytest

from trynext.io.options import ReadOptions
from trynext.io.read import read


@pytest.fixture
def table_of():
    """Reads a file's contents, given as text or bytes."""

    def table(content, like=None, **options):
        content = content.encode() if isinstance(content, str) else content
        return read(io.BytesIO(content), ReadOptions(**options), like and like.layout)

    return table


@pytest.fixture
def column_of(table_of):
    """Reads cells as one column of a file, and gives their values with None for gaps."""

    def column(cells, separator=",", **options):
        lines = [f'{row}{separator}"{cell}"' for row, cell in enumerate(cells)]
        values = table_of("\n".join([f"row{separator}value", *lines]), **options).frame["value"]
        return values.astype(object).where(values.notna(), None).tolist()

    return column
