"""Turns a mail into families of features, each a string of tokens."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from html.parser import HTMLParser

import pandas as pd

from trynext import Stems

from .mails import Mail

# Only the start of a mail is read: it is enough to classify it, and long mails are slow to tokenize.
MOST_CHARACTERS = 4_000
MOST_HTML = 20_000
# Written on arrival, by the receiver's servers, filters and mail program. They say whose mailbox a mail is from.
ON_ARRIVAL = re.compile(
    r"received.*|(x-)?(delivered|envelope|original|apparently)-to|delivery-date|(x-)?status|authentication-results"
    r"|x-(.*spam|.*virus|.*scan|keywords|uid|imap|sieve|mozilla|gmail|pyzor|razor).*"
)
SENDER = ("from", "reply-to", "return-path", "sender")
# Of other headers only the name counts, since their values are dates, ids and the receiver's addresses.
WITH_VALUES = ("content-type", "content-transfer-encoding", "x-mailer", "user-agent", "x-priority", "precedence")
FROM_HEADERS = ("subject", "sender", "route", "headers")
_RECIPIENTS = ("to", "cc")
# In a Received header: a hop within one machine; and the receiving server, its ids, the mailbox and the date.
_LOCAL_HOP = re.compile(r"127\.0\.0\.1|fetchmail")
_RECEIVER = re.compile(
    r"\b(by|id) \S+|\bfor <?\S+@\S+|(;|\b(mon|tue|wed|thu|fri|sat|sun),|\b\d\d? \w{3} \d{4}).*", re.IGNORECASE
)

_URL = re.compile(r"(?:https?://|\bwww\.)([^\s/<>\"']*)[^\s<>\"']*", re.IGNORECASE)
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w.-]+")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_TOKEN = re.compile(r"[^\W_]+|[$!%?*>]")
_WORD = re.compile(r"[^\W_]+")
_STEMS = Stems()


class _Page(HTMLParser):
    """The visible text of some HTML, its markup, and the addresses that it links to."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.text: list[str] = []
        self.markup: list[str] = []
        self.links: list[str] = []
        self._hidden = False
        # Before Python 3.13.4, a malformed "<![" declaration is an AssertionError.
        with suppress(AssertionError):
            self.feed(html[:MOST_HTML])
            # Only a page that was cut short ends in half a tag.
            if len(html) <= MOST_HTML:
                self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._hidden = tag in ("script", "style")
        self.markup.append(tag)
        for name, value in attrs:
            self.markup.append(f"{tag}:{name}")
            if name in ("href", "src"):
                self.links.append(value or "")
            elif name in ("color", "bgcolor", "size", "face"):
                self.markup += [f"{name}={word}" for word in words(value or "")]

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.text += data.split()


def words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def normalized(text: str) -> list[str]:
    """Stems, with one token for any URL, one for any address and one for any number."""
    text = _URL.sub(" httpaddr ", text)[:MOST_CHARACTERS]
    return _TOKEN.findall(_STEMS(_NUMBER.sub(" number ", _ADDRESS.sub(" emailaddr ", text))))


def table(mails: Iterable[Mail]) -> pd.DataFrame:
    """A row for each mail and a column for each family."""
    return pd.DataFrame([_families(mail) for mail in mails])


def _families(mail: Mail) -> dict[str, str]:
    headers = {name: value for name, value in mail.headers.items() if not ON_ARRIVAL.fullmatch(name)}
    page, subject = _Page(mail.html), headers.get("subject", "")
    text = " ".join(page.text) or mail.plain
    mailbox = _mailbox(mail)
    families: dict[str, Iterable[str]] = {
        "subject": [*normalized(mailbox.sub("recipient", subject)), *_style(subject)],
        "body": [*normalized(mailbox.sub("recipient", text)), *_style(text[:MOST_CHARACTERS])],
        "sender": [
            f"{name}:{word}" for name in SENDER for word in _shapes(mailbox.sub("recipient", headers.get(name, "")))
        ],
        "route": _route(mail.headers.get("received", "")),
        "headers": [*_header_tokens(headers), *mail.parts],
        "html": dict.fromkeys(page.markup),
        "links": dict.fromkeys(
            word for host in _URL.findall(" ".join([mail.plain, *page.links])) for word in _shapes(host)
        ),
    }
    # The family's name is always a token, so that its vectorizer never has an empty vocabulary.
    return {name: " ".join([name, *tokens]) for name, tokens in families.items()}


def _route(received: str) -> list[str]:
    """The machines that passed the mail on, and how they spoke."""
    hops = [_RECEIVER.sub("", hop) for hop in received.splitlines() if not _LOCAL_HOP.search(hop)]
    return [*_shapes(" ".join(hops)), f"hops={len(hops)}"]


def _mailbox(mail: Mail) -> re.Pattern[str]:
    """Matches the name of the mailbox that the mail came to, which "Dear zzzz" would carry into the body."""
    name = mail.headers.get("delivered-to", "").partition("@")[0]
    return re.compile(rf"\b{re.escape(name)}\b" if name else "(?!)", re.IGNORECASE)


def _shapes(text: str) -> list[str]:
    return words(_NUMBER.sub("0", text))


def _style(text: str) -> list[str]:
    """Tokens for the share of capital letters, in fifths, and for the length, on a log2 scale."""
    capitals = sum(map(str.isupper, text)) / max(1, sum(map(str.isalpha, text)))
    return [f"capitals={int(5 * capitals)}", f"length={len(text).bit_length()}"]


def _header_tokens(headers: dict[str, str]) -> Iterator[str]:
    yield from headers
    for name in WITH_VALUES:
        yield from (f"{name}:{word}" for word in _shapes(headers.get(name, "").partition("boundary")[0]))
    recipients = sum(headers.get(name, "").count("@") for name in _RECIPIENTS)
    yield f"recipients={recipients.bit_length()}"
    # The form of an id tells which program made it, and a time zone where it ran.
    yield "id=" + re.sub(
        r"[^\W_]+", lambda run: "0" if run[0].isdigit() else "a", headers.get("message-id", "").partition("@")[0]
    )
    yield "zone=" + "".join(headers.get("date", "").partition(":")[2].split()[1:2])
