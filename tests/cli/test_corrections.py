"""``--corrections`` and ``--split``, with no browser."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from skgmn.cli._verdicts import VERDICTS

pytestmark = pytest.mark.usefixtures("brief_training")

N = 16
ANGLES = np.arange(N) * 2 * np.pi / N
CIRCLE = np.c_[np.cos(ANGLES), np.sin(ANGLES)]
ARC = np.c_[np.cos(ANGLES / 2), np.sin(ANGLES / 2)]
NAMES = np.array([f"r{row}" for row in range(N)])


def save_table(values):
    pd.DataFrame(values, NAMES).add_prefix("c").to_csv("in.csv")


def save_places(order, **columns):
    pd.DataFrame({"name": NAMES[order], "place": range(len(order)), **columns}).to_csv("c.csv", index=False)


def test_repeating_the_order_found_does_not_raise_its_rating(skgmn):
    save_table(np.random.default_rng(0).normal(size=(N, 12)))
    first = skgmn("order in.csv --method path")
    save_places(first.table["row"], fixed="yes")
    second = skgmn("order in.csv --method path --corrections c.csv")
    pd.testing.assert_frame_equal(second.table, first.table)
    assert second.said.splitlines()[:2] == first.said.splitlines()[:2]


def test_rows_that_are_not_fixed_are_ordered_again(skgmn):
    save_table(ARC)
    shown = [8, 9, 11, 10, 12, 13, 14, 15, 7, 6, 5, 3, 4, 1, 0]  # and row 2 has no line
    save_places(shown, fixed=np.where(np.isin(shown, [15, 7]), "yes", ""))
    table = skgmn("order in.csv --method path --corrections c.csv").table
    assert table["row"].tolist() == [*range(8, 16), *range(7, -1, -1)]
    assert table["position"].is_monotonic_increasing
    assert (table["low"] <= table["position"]).all()
    assert (table["position"] <= table["high"]).all()


def test_a_loop_keeps_its_first_row_and_its_direction(skgmn):
    save_table(CIRCLE)
    for step in (1, -1):
        shown = (5 + step * np.arange(N)) % N
        save_places(shown, first=["yes"] + [""] * (N - 1))
        table = skgmn("order in.csv --method path --cyclic --corrections c.csv").table
        assert table["row"].tolist() == shown.tolist()


def test_a_row_leaves_a_matrix_of_distances_with_its_column(skgmn):
    pd.DataFrame(np.abs(ANGLES - ANGLES[:, None]), NAMES, NAMES).to_csv("in.csv")
    Path("c.csv").write_text("name;drop;first\nr4;TRUE;\nr15;;yes\n")  # as a spreadsheet saves it
    table = skgmn("order in.csv --start r4 --corrections c.csv").table
    assert table["row"].tolist() == [*range(15, 4, -1), 3, 2, 1, 0, 4]


def test_typed_dates_join_those_of_the_table(skgmn):
    pd.DataFrame(ARC, NAMES).add_prefix("c").assign(year=[1900] + [None] * (N - 1)).to_csv("in.csv")
    save_places(np.arange(N), time=[""] * (N - 1) + ["1790-1810"])
    table = skgmn("order in.csv --method path --times year --corrections c.csv").table
    assert table["row"].tolist() == list(range(N))[::-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "c.csv is no file"),
        ("name,label\nr1,a\n", "has the columns 'name', 'label'"),
        ("name,drop\nr99,yes\n", "no row of that name"),
        ("name,drop\nr1,maybe\n", "'maybe' under 'drop'"),
        ("name,place\nr1,inf\n", "'inf' under 'place'"),
        ("name,drop\nr1,yes\nr1,no\n", "several lines for 'r1'"),
        ("name,drop\n" + "".join(f"{name},yes\n" for name in NAMES[1:]), "fewer than two"),
    ],
)
def test_a_faulty_file_is_refused(skgmn, text, message):
    save_table(ARC)
    if text:
        Path("c.csv").write_text(text)
    assert message in skgmn("order in.csv --corrections c.csv", 1).said


def test_no_output_replaces_the_corrections_or_an_earlier_clip(skgmn):
    Path("in").mkdir()
    for shade in range(3):
        Image.new("L", (8, 8), shade).save(f"in/{shade}.png")
    Path("c.csv").write_text("name,drop\n0.png,yes\n")
    Path("clip_12.mp4").write_text("mine")
    assert "would replace the input" in skgmn("order in --corrections c.csv -o c.csv --force", 1).said
    assert "clip_12.mp4 exists" in skgmn("order in -o clip.mp4 --split", 1).said
    assert "--split needs a video" in skgmn("order in -o a.csv --split", 1).said


@pytest.mark.parametrize("page", ["command.md", "trust.md"])
def test_the_manual_has_the_summarys_scale_of_words(page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    scale = re.findall(r"^\| (?:(0\.\d+) (?:or more|to 0\.\d+)|below 0\.\d+) \| (.+?) \|", text, re.MULTILINE)
    assert [(float(floor or 0), words) for floor, words in scale] == [(v.floor, v.words) for v in VERDICTS]
