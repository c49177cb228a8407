"""The names of columns: as a header gives them, and as people retype them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence


def header_names(cells: Sequence[str]) -> list[str]:
    """Distinct names, with blank and repeated ones spelled as pandas spells them."""
    written = [re.sub(r"\s*\n\s*", " ", unicodedata.normalize("NFC", cell).strip()) for cell in cells]
    taken, names = set(written), {}
    for place, cell in enumerate(written):
        name, copy = cell or f"Unnamed: {place}", 0
        while name in names or (copy and name in taken):
            copy += 1
            name = f"{cell}.{copy}"
        names[name] = place
    return list(names)


def numbered(width: int) -> list[str]:
    return [f"column_{place + 1}" for place in range(width)]


def matches(wanted: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    """Each wanted name that is among `names`, exactly or else but for case, spaces and underscores."""
    wanted, exact = list(wanted), set(names)
    loose: dict[str, list[str]] = {}
    for name in exact.difference(wanted):
        loose.setdefault(_key(name), []).append(name)
    found = {name: name for name in wanted if name in exact}
    for name in wanted:
        if name not in found and len(loose.get(_key(name), ())) == 1:
            found[name] = loose.pop(_key(name))[0]
    return found


def _key(name: str) -> str:
    return re.sub(r"[\s_]+|(?<=\w)-(?=\w)", "", unicodedata.normalize("NFKC", name).casefold())
