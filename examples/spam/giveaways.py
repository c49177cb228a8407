"""Finds the words in headers that tell which collection a mail came from.

Good mail and spam are usually gathered apart, in different mailboxes. A model that learns the mailbox scores nearly
100% out of fold, and is of no use on mail that all comes to one.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd

from .features import FROM_HEADERS, words
from .mails import SPAM, Mail

# A word whose shares of spam and of good mail differ by more than this is taken for a leak.
GAP = 0.6


def in_headers(mails: Iterable[Mail], labels: Sequence[str]) -> pd.DataFrame:
    """In the mails as they were stored."""
    return _lopsided(
        ({(name, word) for name, value in mail.headers.items() for word in words(value)} for mail in mails), labels
    )


def in_features(X: pd.DataFrame, labels: Sequence[str]) -> pd.DataFrame:
    """In what the model would be given of the headers."""
    rows = X.to_dict("records")
    return _lopsided(({(name, word) for name in FROM_HEADERS for word in row[name].split()} for row in rows), labels)


def _lopsided(mails: Iterable[set[tuple[str, str]]], labels: Sequence[str]) -> pd.DataFrame:
    """Each such word with its place, and the shares of spam and of good mail that have it there."""
    spam, good = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for found, label in zip(mails, labels, strict=True):
        (spam if label == SPAM else good).update(found)
    spams = labels.count(SPAM)
    shares = ((*each, spam[each] / spams, good[each] / (len(labels) - spams)) for each in spam.keys() | good.keys())
    return pd.DataFrame(
        sorted(row for row in shares if abs(row[2] - row[3]) >= GAP), columns=["place", "word", "spam", "good"]
    )
