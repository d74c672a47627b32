"""Copies, gaps and guessed joins, in the summary and the outputs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from skgmn.datasets import load_cockatoo, load_mri


def save_frames(folder, frames):
    Path(folder).mkdir()
    for name, frame in frames.items():
        Image.fromarray(np.uint8(255 * frame)).resize((64, 48)).save(f"{folder}/{name}.png")


def test_copies_are_counted_and_can_be_dropped(skgmn):
    slices = load_mri().images[60:80]
    save_frames("in", {f"{n:02}": frame for n, frame in enumerate(slices)} | {"x": slices[5], "y": slices[9]})
    run = skgmn("order in --end 00.png --reverse")
    assert "2 copies of other pictures" in run.said
    copies = run.table.dropna(subset="duplicate_of")
    assert copies["duplicate_of"].tolist() == run.table["name"][copies.index - 1].tolist()

    run = skgmn("order in --start 00.png --duplicates drop -o - -o out/")
    assert "Dropped 2 copies" in run.said
    assert len(list(Path("out").glob("*.png"))) == 20
    assert run.table["position"].notna().tolist() == [True] * 20 + [False] * 2
    assert run.table["duplicate_of"].notna().tolist() == [False] * 20 + [True] * 2


@pytest.mark.parametrize("flags", ["", "--reverse", "--corrections turned.csv"])
def test_previews_and_resaved_files_follow_the_original(skgmn, flags):
    Path("in").mkdir()
    expected = {}
    for n, frame in enumerate(load_mri().images[60:72]):
        image = Image.fromarray(np.uint8(255 * frame)).resize((256, 192))
        image.save(f"in/{n:02}_whole.jpg", quality=95)
        if n % 3 == 1:
            image.resize((128, 96)).save(f"in/{n:02}_preview.jpg")
            image.save(f"in/{n:02}_saved.jpg", quality=50)
            expected |= dict.fromkeys((f"{n:02}_preview.jpg", f"{n:02}_saved.jpg"), f"{n:02}_whole.jpg")
    Path("turned.csv").write_text("name,place\n" + "".join(f"{n:02}_whole.jpg,{-n}\n" for n in range(12)))
    table = skgmn(f"order in --size 32 --method path --start 00_whole.jpg {flags}").table
    assert table.set_index("name")["duplicate_of"].dropna().to_dict() == expected
    originals = table["name"].where(table["duplicate_of"].isna())
    assert originals.ffill().tolist() == table["duplicate_of"].fillna(table["name"]).tolist()
    assert originals.dropna().tolist() == sorted(originals.dropna(), reverse=bool(flags))


def test_a_gap_is_named_in_the_direction_written(skgmn):
    t = np.r_[0:30, 36:70]
    pd.DataFrame({"name": [f"r{n}" for n in t], "x": np.cos(t / 30), "y": np.sin(t / 30)}).to_csv(
        "in.csv", index=False
    )
    assert "1 likely gap, with rows missing: about 6 after r29." in skgmn("order in.csv --start r0").said
    assert "about 6 after r36." in skgmn("order in.csv --start r0 --reverse").said


def test_the_join_of_unrelated_clips_is_called_a_guess(skgmn):
    frames = [*load_cockatoo().images[:20], *load_mri().images[60:80]]
    save_frames("in", {f"{n:02}": frame for n, frame in enumerate(frames)})
    run = skgmn("order in")
    verdict, doubt = run.said.splitlines()[:2]
    assert "very likely right" not in verdict
    assert doubt == (
        f"2 sure stretches; the join after {run.table['name'][19]} is a guess. "
        "If unrelated clips are mixed, give --n-sequences auto."
    )
    table = skgmn("order in --n-sequences 2").table
    assert table.groupby("sequence")["sequence_reliability"].nunique().tolist() == [1, 1]
