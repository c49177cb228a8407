"""The table of stored classes. tests/released loads real files of format 1 through it."""

from pkgutil import resolve_name

from trynext.store.migrations import BY_FORMAT_1_PATH, BY_NAME, BY_PATH, CLASSES


def test_every_row_gives_the_place_where_its_class_is_defined():
    for path in BY_PATH:
        cls = resolve_name(":".join(path.rsplit(".", 1)))
        assert f"{cls.__module__}.{cls.__name__}" == path


def test_a_name_stands_for_one_class():
    assert len(BY_NAME) == len(BY_PATH) == len({(row.name, row.path) for row in CLASSES})
    assert len(BY_FORMAT_1_PATH) == sum(row.format_1 is not None for row in CLASSES)
