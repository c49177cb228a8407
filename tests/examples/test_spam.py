"""The spam example, on generated mail with two planted giveaways: the mailbox, and a filter's tag in the subject."""

import tarfile
from email.message import EmailMessage

import numpy as np
import pytest

import trynext
from examples.commands import run
from examples.spam import features, mails
from examples.spam.commands import app

WORDS = {"ham": "meeting patch lunch draft agenda review", "spam": "winner prize cheap pills lottery loans"}


def mail(kind, rng, mailbox, tag=""):
    message = EmailMessage()
    message["Delivered-To"] = message["To"] = f"{mailbox}@example.org"
    message["Received"] = f"from relay.example.net by {mailbox}.example.org for <{mailbox}@example.org>; 1 Sep 2002"
    message["From"], message["Subject"] = "someone@example.com", f"{tag} hello"
    message.set_content(f"Dear {mailbox}, {' '.join(rng.choice(WORDS[kind].split(), 5))}")
    return message.as_bytes()


def test_a_filter_learns_the_body_and_not_the_giveaways(tmp_path, capsys):
    rng, out = np.random.default_rng(0), tmp_path / "out"
    for folder, kind, mailbox, tag in [("easy_ham", "ham", "yyyy", ""), ("spam_2", "spam", "zzzz", "[JUNK]")]:
        (tmp_path / folder).mkdir()
        for number in range(24):
            (tmp_path / folder / str(number)).write_bytes(mail(kind, rng, mailbox, tag))
    (tmp_path / "spam_2" / "cmds").write_text("mv a b\n")
    with tarfile.open(tmp_path / "mails.tar.gz", "w:gz") as archive:
        for folder in ("easy_ham", "spam_2"):
            archive.add(tmp_path / folder, folder)
    assert mails.collection(tmp_path) == mails.collection(tmp_path / "mails.tar.gz")

    assert run(app, ["train", str(tmp_path / "mails.tar.gz"), "--out", str(out), "--folds", "2", "--jobs", "1"]) == 0
    printed = capsys.readouterr().out
    assert "24 good mails and 24 spams" in printed
    assert "zzzz is in 100% of the spam and 0% of the good mail" in printed
    assert "Accuracy out of fold: 100.00%" in printed
    known = " ".join(trynext.load_model(out / "spam.skops")[0].get_feature_names_out())
    assert "body__lotteri" in known
    assert not [word for word in ("yyyy", "zzzz", "junk") if word in known]

    (tmp_path / "a.eml").write_bytes(mail("ham", rng, "zzzz", "[JUNK]"))
    (tmp_path / "b.eml").write_bytes(mail("spam", rng, "yyyy"))
    assert (
        run(app, ["classify", str(tmp_path / "a.eml"), str(tmp_path / "b.eml"), "--model", str(out / "spam.skops")])
        == 0
    )
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == ["ham", "spam"]


def test_encoded_html_becomes_stems_markup_and_links():
    message = EmailMessage()
    message["Subject"] = "Grüße"
    link = '<a href="http://win7.example/x">www.example.com</a>'
    html = f"<style>p</style><p>Winning $1,000.50 at {link} or a@example.com</p>"
    message.set_content(html, subtype="html", cte="base64")
    row = features.table([mails.parse(message.as_bytes())]).iloc[0]
    assert row["subject"].startswith("subject grüße")
    assert row["body"].startswith("body win $ number at httpaddr or emailaddr")
    assert "a:href" in row["html"].split()
    assert row["links"] == "links win0 example"


@pytest.mark.parametrize(
    "raw",
    [
        b"Subject: caf\xe9\nContent-Type: text/plain; charset=no-such-charset\n\ncheap caf\xe9",
        b"Subject: =?utf-8?b?x?=\nContent-Type: multipart/mixed; boundary=never\n\ncheap",
        b"From: <<@\nContent-Type: text/html\n\n<b>cheap</b><![bogus]>",
        b"Content-Type: text/html\n\ncheap R&D",
    ],
)
def test_a_malformed_mail_is_still_read(raw):
    assert "cheap" in features.table([mails.parse(raw)])["body"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "missing"], "publiccorpus"),
        (["train", "note.txt"], "tar archive"),
        (["train", "."], "0 good mails"),
        (["classify", "note.txt"], "no mail headers"),
    ],
)
def test_bad_input_gets_one_message(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "note.txt").write_text("just some words")
    assert run(app, arguments) == 2
    assert message in capsys.readouterr().err
