"""``skgmn classify``: its honesty, saved classifiers, and tables of labels."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from skgmn import GMNClassifier, load, save
from skgmn._fewshot import forecast
from stored_models import FOLDER, save_photos

CLASSES = ["=cat", "dog", "owl"]


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setattr(forecast, "FEWEST_STEPS", 10)
    monkeypatch.setattr(forecast, "HIDDEN", (8,))


def draw(n_examples=2, noise=12):
    """Examples of three classes, and photos 00 to 23: six of each, and six of a fourth."""
    rng = np.random.default_rng(0)
    kinds = np.kron(rng.uniform(60, 200, (4, 1, 4, 4)), np.ones((2, 2)))
    drawn = np.clip(kinds + rng.normal(0, noise, (4, n_examples + 6, 8, 8)), 0, 255).astype("u1")
    folders = {f"examples/{label}": images[6:] for label, images in zip(CLASSES, drawn, strict=False)}
    for folder, images in (folders | {"photos": np.concatenate(drawn[:, :6])}).items():
        Path(folder).mkdir(parents=True)
        for number, image in enumerate(images):
            Image.fromarray(image).save(f"{folder}/{number:02}.png")


def test_classes_and_strangers(skgmn):
    draw(n_examples=6)
    skgmn("classify examples photos -o labels.csv -o sorted --report a.html")
    table = pd.read_csv("labels.csv")
    expected = np.repeat(["'=cat", "dog", "owl", "unknown"], 6)
    assert (table["label"][18:] == "unknown").all()
    assert (table["label"] == expected).mean() > 0.85
    assert table["nearest"][:18].tolist() == expected[:18].tolist()
    np.testing.assert_allclose(table.filter(like="p_").sum(axis=1), 1, atol=1e-3)
    assert {path.name for path in Path("sorted").iterdir()} == {*CLASSES, "unknown"}
    assert "subfolder" in skgmn("classify photos photos", 1).said


def test_guesses_are_called_poor_and_get_low_probabilities(skgmn):
    draw(n_examples=30, noise=3000)
    result = skgmn("classify examples photos")
    assert "of 90 examples got their own class" in result.said
    assert "poor" in result.said
    assert "--model facebook" in result.said
    assert result.table["probability"].mean() < 0.55


def test_one_example_to_a_class_promises_nothing(skgmn):
    draw(n_examples=1)
    result = skgmn("classify examples photos")
    assert "cannot be measured" in result.said
    assert "unknown" not in set(result.table["label"])


def test_one_corrected_label_sets_neither_temperature_nor_threshold(skgmn):
    draw(n_examples=1)
    Path("labels.csv").write_text("name,label\n06.png,dog\n")
    result = skgmn("classify examples photos --labels labels.csv")
    assert "2 of 2 examples" in result.said
    assert "not calibrated" in result.said
    assert result.table["probability"][:18].median() > 0.9
    assert result.table["label"][:18].tolist() == np.repeat(["'=cat", "dog", "owl"], 6).tolist()


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/photo_classifier.bin")), ids=lambda p: p.parent.name)
def test_a_stored_classifier_gives_its_stored_answers(skgmn, path):
    shutil.copy(path, "stored.skgmn")
    save_photos(np.load(path.with_suffix(".npy")), Path("photos"))
    expected = pd.read_csv(path.with_suffix(".csv"))
    table = skgmn("classify stored.skgmn photos").table
    pd.testing.assert_frame_equal(table[expected.columns], expected, atol=2e-4)


def test_a_saved_classifier_answers_the_same_and_is_never_lost(skgmn):
    draw()
    first = skgmn("classify examples photos --save pets.skgmn")
    assert "6 of 6 examples" in first.said
    assert "--model" not in first.said
    again = skgmn("classify pets.skgmn photos --report page.html")
    pd.testing.assert_frame_equal(again.table, first.table)
    assert "6 of 6 examples" in again.said
    assert "unknown" not in set(skgmn("classify pets.skgmn photos --reject 0").table["label"])
    pd.testing.assert_frame_equal(
        skgmn("classify pets.skgmn photos --no-transductive").table,
        skgmn("classify examples photos --no-transductive").table,
    )
    parts = load("pets.skgmn")
    assert parts["classifier"].predict(parts["encoder"].transform(["examples/dog/00.png"])) == ["dog"]

    content = Path("pets.skgmn").read_bytes()
    assert "--force" in skgmn("classify examples photos --save pets.skgmn", 1).said
    assert "replace the input" in skgmn("classify pets.skgmn photos --save pets.skgmn --force", 1).said
    assert "Leave out --model" in skgmn("classify pets.skgmn photos --size 4", 1).said
    assert Path("pets.skgmn").read_bytes() == content


def test_other_files_are_no_classifier(skgmn):
    draw()
    save(GMNClassifier(), "bare.skgmn")
    assert "holds a GMNClassifier" in skgmn("classify bare.skgmn photos", 1).said
    assert "neither a folder" in skgmn("classify photos/00.png photos", 1).said
    assert "ends with .skgmn" in skgmn("classify examples photos --save photos/00.png --force", 1).said


def test_labelled_photos_become_examples(skgmn):
    draw()
    text = "label;name\nemu ;18.png\nemu;19.png\n'=cat;00.png\nunknown;06.png\n;07.png\nowl;20.png\n"
    Path("first.csv").write_text(text, "utf-8-sig")
    Path("second.csv").write_text("name,label\n20.png,emu\n")
    result = skgmn(
        "classify examples photos --labels first.csv --labels second.csv --reject 0 --report a.html"
    )
    expected = np.repeat(["'=cat", "dog", "owl", "emu"], 6).astype(object)
    expected[6] = "unknown"
    assert result.table["label"].tolist() == expected.tolist()
    assert "New classes: 'emu'" in result.said
    assert "<h2>emu" in Path("a.html").read_text()


def test_its_own_table_serves_as_labels(skgmn):
    draw()
    skgmn("classify examples photos -o table.csv --save pets.skgmn")
    result = skgmn("classify pets.skgmn photos --labels table.csv")
    assert result.table["label"].equals(pd.read_csv("table.csv")["label"])
    assert (
        "replace the input"
        in skgmn("classify examples photos --labels table.csv -o table.csv --force", 1).said
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"file,class\n00.png,dog\n", "columns 'name' and 'label'"),
        (b"name,label\n99.png,dog\n", "'99.png', which photos does not hold"),
        (b"name,label\n00.png,dog\n00.png,owl\n", "several labels to '00.png'"),
        (b"name,label\n00.png,../dog\n", "name a folder"),
        (b"name,label\n00.png,m\xf6we\n", "CSV UTF-8"),
        (b"", "cannot be read"),
    ],
)
def test_a_bad_table_of_labels_names_its_fault(skgmn, content, message):
    draw()
    Path("labels.csv").write_bytes(content)
    assert message in skgmn("classify examples photos --labels labels.csv", 1).said
