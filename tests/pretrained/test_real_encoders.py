"""Real small encoders, which are downloaded. `.ci/pretrained` runs these, and without the extra they are skipped."""

import itertools
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import trynext
from trynext.cli.app import run
from trynext.models import Embedding
from trynext.models.embedding_cache import encoding_afresh
from trynext.models.embedding_networks import find

sentence_transformers = pytest.importorskip("sentence_transformers")

FOR_TEXTS, FOR_IMAGES = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"
ANIMALS = """dog cat horse lion tiger wolf bear deer fox rabbit sheep goat zebra monkey eagle owl shark whale otter
camel donkey leopard gorilla penguin parrot dolphin squirrel giraffe elephant panda"""
TOOLS = """hammer wrench drill saw chisel screwdriver shovel rake axe pliers clamp ladder scissors crowbar spade mallet
trowel hacksaw grinder sander stapler spanner lathe vise pickaxe wheelbarrow knife scalpel welder chainsaw"""


@pytest.fixture
def sentences():
    """No word that tells the class comes twice, so only a model that knows the words can do well."""
    rows = [(word, kind) for kind, words in (("animal", ANIMALS), ("tool", TOOLS)) for word in words.split()]
    return pd.DataFrame([(f"we saw the {word} over there", kind) for word, kind in rows], columns=["text", "kind"])


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(find(FOR_TEXTS)[1], tmp_path / "encoder")


def test_vectors_are_the_librarys_own_centered_and_scaled(sentences):
    texts = [*sentences["text"][:10], sentences["text"][0]]
    expected = sentence_transformers.SentenceTransformer(str(find(FOR_TEXTS)[1])).encode(texts)
    expected -= expected.mean(axis=0)
    expected /= np.sqrt((expected**2).sum(axis=1).mean())
    vectors = Embedding(FOR_TEXTS).fit_transform([*texts, None, " "])
    np.testing.assert_allclose(vectors[:-2], expected, atol=1e-5)
    assert not vectors[-2:].any()


def test_from_improve_to_predict_and_the_written_code(sentences, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sentences.to_csv("rows.csv", index=False)
    new = pd.DataFrame({"text": ["we saw the kangaroo over there", "we saw the jackhammer over there"]})
    new.to_csv("new.csv", index=False)
    flags = ["--target", "kind", "--embed", FOR_TEXTS, "--jobs", "1", "--budget", "15"]
    assert run(["improve", "rows.csv", *flags]) == 0
    code = (tmp_path / "trynext-out/improved.py").read_text()
    assert f'revision="{find(FOR_TEXTS)[0].revision}"' in code
    with encoding_afresh():
        assert run(["predict", "trynext-out/model.skops", "new.csv", "--to", "out.csv"]) == 0
    assert pd.read_csv("out.csv")["prediction"].tolist() == ["animal", "tool"]
    exec(code, scope := {})
    assert scope["model"].fit(*scope["load"]("rows.csv")).predict(new).tolist() == ["animal", "tool"]


def test_an_untrusted_file_downloads_nothing(sentences, tmp_path, monkeypatch):
    model = make_pipeline(Embedding(FOR_TEXTS), LogisticRegression()).fit(sentences["text"], sentences["kind"])
    path = trynext.save_model(model, tmp_path / "model.skops")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    with pytest.raises(trynext.InputError, match="trust="):
        trynext.load_model(path).predict(["a text that is new"])
    assert not list(tmp_path.rglob("*.json"))


def test_a_folder_needs_trust_and_must_not_change(sentences, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = make_pipeline(Embedding("encoder"), LogisticRegression()).fit(sentences["text"], sentences["kind"])
    path = trynext.save_model(model, "model.skops")
    with pytest.raises(trynext.InputError, match="trust="):
        trynext.load_model(path)
    assert trynext.load_model(path, trust="./encoder").predict(["we saw the hyena"]).tolist() == ["animal"]
    with (folder / "config.json").open("a") as settings:
        settings.write("\n")
    with pytest.raises(trynext.InputError, match="has changed"):
        trynext.load_model(path, trust=folder).predict(["we saw the lynx"])


@pytest.mark.parametrize("named_in", ["modules.json", "config.json"])
def test_code_in_a_repository_never_runs(folder, tmp_path, named_in):
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    settings = json.loads((folder / named_in).read_text())
    if named_in == "modules.json":
        settings[0]["type"] = "custom.Model"
    else:
        settings |= {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}}
    (folder / named_in).write_text(json.dumps(settings))
    with pytest.raises(trynext.InputError, match="no code of its own"):
        Embedding(str(folder)).fit(["some text"])
    assert not (tmp_path / "ran").exists()


def test_images_of_shapes_are_told_apart_wherever_they_lie(tmp_path):
    paths, shapes = [], []
    for corner, shape in itertools.product([2, 12, 22, 32], ["ellipse", "rectangle"]):
        image = Image.new("RGB", (64, 64), "white")
        getattr(ImageDraw.Draw(image), shape)((corner, corner, corner + 28, corner + 28), "black")
        paths.append(tmp_path / f"{len(paths)}.png")
        shapes.append(shape)
        image.save(paths[-1])
    model = make_pipeline(Embedding(FOR_IMAGES, images=True), LogisticRegression()).fit(paths[:4], shapes[:4])
    assert model.predict(paths[4:]).tolist() == shapes[4:]
    shutil.copy(paths[5], paths[4])
    assert model.predict(paths[4:5]).tolist() == ["rectangle"]


def test_an_encoder_of_the_wrong_kind_is_refused(sentences):
    with pytest.raises(trynext.InputError, match="encodes images, and these rows hold texts"):
        trynext.diagnose("linear", sentences[["text"]], sentences["kind"], embed=FOR_IMAGES)


# The checks provoke warnings on purpose.
@pytest.mark.filterwarnings("ignore")
def test_it_is_a_scikit_learn_estimator():
    results = check_estimator(Embedding(*find(FOR_TEXTS)[0], columns=[0]), on_fail=None, on_skip=None)
    assert {each["check_name"]: repr(each["exception"]) for each in results if each["status"] == "failed"} == {}
    assert any(each["status"] == "passed" for each in results)
