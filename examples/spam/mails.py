"""Reads raw mail files."""

import email
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from email.errors import HeaderParseError
from email.header import Header, decode_header
from pathlib import Path, PurePath

from trynext import InputError

GOOD, SPAM = "ham", "spam"
WHERE = (
    f"Give a folder or a tar archive with one mail a file, in folders named {GOOD} and {SPAM}. "
    "The SpamAssassin public corpus is at https://spamassassin.apache.org/old/publiccorpus/."
)


@dataclass(frozen=True)
class Mail:
    """`headers` has lower-case names, and a line for each value of a repeated one. `parts` has every MIME type."""

    headers: dict[str, str]
    plain: str
    html: str
    parts: list[str]


def parse(raw: bytes) -> Mail:
    """Spam breaks every rule of the format, so whatever can be read is read, and nothing is refused."""
    # The default policy leaves headers unparsed. The newer one is far slower, and raises on some malformed addresses.
    message = email.message_from_bytes(raw)
    headers: dict[str, list[str]] = {}
    for name, value in message.items():
        headers.setdefault(name.lower(), []).append(" ".join(_header(value).split()))
    texts: dict[str, list[str]] = {"plain": [], "html": []}
    for part in message.walk():
        # A multipart whose boundary never comes is left as one piece of text.
        if part.get_content_maintype() in ("text", "multipart") and isinstance(
            data := part.get_payload(decode=True), bytes
        ):
            kind = "html" if part.get_content_subtype() == "html" else "plain"
            texts[kind].append(_decoded(data, part.get_content_charset()))
    return Mail(
        {name: "\n".join(values) for name, values in headers.items()},
        "\n".join(texts["plain"]),
        "\n".join(texts["html"]),
        [part.get_content_type() for part in message.walk()],
    )


def _header(value: str | Header) -> str:
    try:
        pieces = decode_header(value)
    except HeaderParseError:
        return str(value)
    return "".join(piece if isinstance(piece, str) else _decoded(piece, charset) for piece, charset in pieces)


def _decoded(data: bytes, charset: str | None) -> str:
    try:
        return data.decode(charset or "utf-8")
    except (LookupError, ValueError):
        return data.decode("cp1252", errors="replace")


def read(file: Path) -> Mail:
    try:
        mail = parse(file.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Give a mail file, such as new.eml.") from error
    if not mail.headers:
        raise InputError(f"{file} has no mail headers. Give the mail's source, saved as an .eml file.")
    return mail


def collection(path: Path) -> dict[str, tuple[Mail, str]]:
    """Each mail and its label, by file name. Files without headers, such as the corpus's `cmds`, are passed over."""
    try:
        found = {name: (parse(raw), label) for name, raw in _files(path) if (label := _label(name))}
    except (OSError, EOFError, tarfile.TarError) as error:
        reason = getattr(error, "strerror", None) or "it is not a whole tar archive"
        raise InputError(f"Cannot read {path}: {reason}. {WHERE}") from error
    return {name: found[name] for name in sorted(found) if found[name][0].headers}


def _files(path: Path) -> Iterator[tuple[str, bytes]]:
    if path.is_dir():
        yield from (
            (file.relative_to(path).as_posix(), file.read_bytes()) for file in path.rglob("*") if file.is_file()
        )
        return
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                yield member.name, file.read()


def _label(name: str) -> str | None:
    """From the nearest folder with the word in its name, as in easy_ham or spam_2."""
    for folder in reversed(PurePath(name).parent.parts):
        if len(labels := {GOOD, SPAM} & set(folder.lower().split("_"))) == 1:
            return labels.pop()
    return None
