"""The report in a real browser: look, correct, run again."""

import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from browsing import NO_BROWSER, chromium, find_chromium
from media import load_video
from skgmn._common.topology import LINE
from skgmn._files.folder import read_folder
from skgmn.cli import main
from skgmn.cli._corrected import _arranged, _completed
from skgmn.cli._corrections import Corrections
from skgmn.datasets import load_mri

pytestmark = pytest.mark.usefixtures("brief_training")

# Both sides of a head, without its middle. They mirror each other, so the second is joined on backwards.
SLICES = np.r_[30:46, 128:144]
STACK = np.rint(40 * load_mri().images[SLICES]).astype("u1")  # and dark
FOLD = 16

AWKWARD = ["=A1.png", "<img src=x onerror=alert(1)>.png", 'a,"b";é.png', "'+1.png"]
NAMES = [f"{number:02}.png" for number in np.random.default_rng(0).permutation(len(SLICES))]
NAMES[FOLD - 2 : FOLD + 2] = AWKWARD
FOUND = NAMES[:FOLD] + NAMES[FOLD:][::-1]


@pytest.fixture(scope="module")
def browser():
    if find_chromium() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_BROWSER)
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a report, which must raise no error and ask for nothing but itself."""
    pages = []
    faults = []

    def open_page(path="report.html", **options):
        url = Path(path).resolve().as_uri()
        page = browser.new_page(**{"viewport": {"width": 1100, "height": 900}} | options)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on(
            "request", lambda sent: sent.url.startswith((url, "data:", "blob:")) or faults.append(sent.url)
        )
        page.goto(url)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.context.close()
    assert not faults


@pytest.fixture(scope="module")
def first_run(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stack")
    (folder / "my scan").mkdir()
    for name, picture in zip(NAMES, STACK, strict=True):
        Image.fromarray(picture).save(folder / "my scan" / name)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert not main(
            ["order", "my scan", "--start", NAMES[0], "-o", "order.csv", "--report", "report.html"]
        )
    assert names_in(folder / "order.csv") == FOUND
    return folder


@pytest.fixture
def stack(first_run, tmp_path, monkeypatch):
    """A folder as the first run left it."""
    shutil.copytree(first_run, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def names_in(path):
    return [name.replace("'=", "=") for name in pd.read_csv(path)["name"]]


def shown_order(page):
    return page.evaluate("view.state.order.map((item) => data.names[item])")


def spot(page, place, height=30):
    """Where the strip has this place."""
    page.locator("#strip").scroll_into_view_if_needed()
    box = page.locator("#strip").bounding_box()
    return box["x"] + box["width"] * (place + 0.5) / len(shown_order(page)), box["y"] + height


def drag(page, start, end):
    page.mouse.move(*spot(page, start))
    page.mouse.down()
    page.mouse.move(*spot(page, end), steps=2)
    page.mouse.up()


def save(page, key=None):
    """Saves the corrections here, and returns the arguments that the page says to run."""
    with page.expect_download() as saving:
        page.keyboard.press(key) if key else page.click("#save")
    saving.value.save_as(saving.value.suggested_filename)
    return shlex.split(page.inner_text("#command"))[1:]


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def test_a_wrongly_cut_stack_is_mended_with_the_mouse(stack, visit, capsys):
    page = visit()
    page.evaluate("new MutationObserver(() => seen.add(frame.alt)).observe(frame, {attributes: true})")
    page.evaluate("window.seen = new Set()")
    page.mouse.click(*spot(page, FOLD - 0.4))
    page.get_by_role("button", name="Pause").wait_for(state="detached")
    assert set(page.evaluate("[...seen]")) == set(FOUND[FOLD - 6 : FOLD + 6])
    assert page.locator(".joins h3").first.inner_text().startswith(f"After place {FOLD - 1}:")
    drag(page, FOLD - 0.4, len(NAMES) - 0.6)
    page.click("#reverse")
    assert shown_order(page) == NAMES
    arguments = save(page)
    assert "\n'=A1.png," in Path(arguments[-1]).read_text("utf-8")

    assert not main(arguments)
    assert names_in("order.csv") == NAMES
    said = capsys.readouterr().err
    assert "Kept your corrections: 1 join, 17 fixed places" in said
    assert "very likely right" not in said
    again = visit()
    assert shown_order(again) == NAMES
    assert pd.read_csv(save(again)[-1]).equals(pd.read_csv(arguments[-1]))


def test_the_keyboard_alone_makes_every_correction(stack, visit, capsys):
    page = visit()
    press(page, "n ArrowRight [ r Escape")
    assert shown_order(page) == NAMES
    for _ in range(20):
        press(page, "Tab")
        if page.evaluate("document.activeElement.id == 'undo'"):
            break
    press(page, "Enter")
    assert shown_order(page) == FOUND
    press(page, "n c ArrowRight r Shift+R")
    assert shown_order(page) == NAMES[::-1]
    page.focus("#slider")
    press(page, "Home d ArrowRight ArrowRight [ ArrowRight ] ArrowRight ArrowRight a Home f")
    expected = [NAMES[place] for place in (30, 29, 26, 25, 28, 27, *range(24, -1, -1))]
    assert shown_order(page) == expected

    Path("clip_2.mkv").write_text("from an earlier run")
    assert not main([*save(page, "s"), "-o", "clip.mkv", "--split", "-o", "copies"])
    assert "clip_2.mkv is no part of this result" in capsys.readouterr().err
    table = pd.read_csv("order.csv")
    assert names_in("order.csv") == [*expected, NAMES[31]]
    assert table["sequence"].fillna(-9).tolist() == [0] * 15 + [1] * 16 + [-9]
    for number, names in enumerate([expected[:15], expected[15:]]):
        frames = STACK[[NAMES.index(name) for name in names]]
        np.testing.assert_array_equal(load_video(f"clip_{number}.mkv", "gray"), frames)
        assert [path.name[5:] for path in sorted(Path(f"copies/sequence_{number}").iterdir())] == names


def test_a_stretch_is_dragged_and_everything_is_undone(stack, visit):
    page = visit()
    drag(page, FOLD - 0.5, len(NAMES) - 0.6)
    drag(page, 20, -0.4)
    assert shown_order(page) == FOUND[FOLD:] + FOUND[:FOLD]
    page.click("#drop")
    page.click("#dropped button")
    assert shown_order(page) == FOUND[FOLD:] + FOUND[:FOLD]
    for _ in range(3):
        page.click("#undo")
    assert shown_order(page) == FOUND
    assert page.is_disabled("#undo")


def test_any_edits_come_back_as_they_were_shown(stack, visit):
    page = visit()
    rng = np.random.default_rng(0)
    source = read_folder(Path("my scan"), None)
    found = np.array([source.names.index(name) for name in FOUND])
    tools = ["from", "to", "clear", "reverse", "before", "after", "cut", "turn", "undo"]
    script = """(steps) => {
        for (const [place, tool] of steps) { goTo(place); byId(tool).click(); }
        return correctionLines(view.state).map((line) => line.map(csvCell).join()).join("\\n");
    }"""
    for _ in range(4):
        steps = [[int(rng.integers(len(NAMES))), str(rng.choice(tools))] for _ in range(10)]
        Path("c.csv").write_text(page.evaluate(script, steps), "utf-8")
        rows = _completed(Corrections.read(Path("c.csv"), source).of(source), found, None)
        assert [source.names[row] for row in _arranged(found, rows, LINE)] == shown_order(page)
        fixed = rows[rows["fixed"]]
        whatever_is_found = _arranged(rng.permutation(found), rows, LINE)
        assert whatever_is_found[fixed["place"].astype(int)].tolist() == fixed.index.tolist()


def test_a_phone_shows_the_whole_player_and_the_dark_scan(stack, visit):
    page = visit(viewport={"width": 360, "height": 700}, has_touch=True, is_mobile=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.touchscreen.tap(*spot(page, 20, height=100))
    assert page.inner_text("#caption").startswith(FOUND[20])
    page.locator("#frame").screenshot(path="frame.png")
    assert np.quantile(Image.open("frame.png").convert("L"), 0.95) > 120 > 2 * STACK.max()


def test_the_page_can_be_read_without_scripts(stack, visit):
    page = visit(java_script_enabled=False)
    assert page.inner_text("h1").startswith(("This order is", "Do not rely on this order"))
    assert page.locator("noscript .gallery img:visible").count() == 24
    assert page.locator("button:visible, input:visible").count() == 0
    assert set(AWKWARD) <= set(page.locator("td").all_text_contents())


def test_a_table_gets_a_root_and_dates(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    t = np.linspace(0, 1, 40)
    names = ["</script>", "=A1", *(f"grave {row}" for row in range(2, 39)), "<!--"]
    table = pd.DataFrame(np.cos(np.outer(t, [1, 2, 3, 4])) + rng.normal(0, 0.05, (40, 4)), names)
    table = table.set_axis(["</script>a", "b", "c", "d"], axis=1).round(2)
    table.assign(site=np.where(t < 0.5, "<b>north", "south")).to_csv("graves.csv")
    assert not main(["order", "graves.csv", "--method=curve", "-o", "order.csv", "--report", "report.html"])
    page = visit()
    assert "Joins to check" not in page.inner_text("body")
    page.mouse.move(*spot(page, shown_order(page).index("=A1")))
    tip = page.inner_text("#tip").splitlines()
    assert tip[0].startswith("=A1 ")
    assert {"site: <b>north", f"b: {table['b']['=A1']:g}"} <= set(tip)
    for name, date in (("</script>", "1900"), ("=A1", "1880"), ("grave 30", "-150")):
        page.fill("#find", name)
        page.fill("#date", date)
    fields = page.locator(".suggestions input")
    assert fields.count() == 5
    asked = page.locator(".suggestions a").first.inner_text()
    fields.first.fill("after -9000")
    assert page.evaluate("correctionLines(view.state).map((line) => line[0] + line[8])").count(
        asked + "after -9000"
    )
    page.click("#undo")
    page.fill("#find", "<!--")
    page.click("#first")
    page.fill("#find", "grave 20")
    page.click("#drop")

    assert not main([*save(page), "-o", "graves.h5ad"])
    found = names_in("order.csv")
    assert found[0] == "<!--"
    assert found.index("grave 30") < found.index("=A1") < found.index("</script>")
    assert found[-1] == "grave 20"
    assert pd.read_csv("order.csv")["time"].isna().tolist() == [False] * 39 + [True]


def test_corrected_labels_become_examples(visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = {"examples/left": range(4), "examples/right": range(28, 32), "photos": range(13, 18)}
    for folder, places in folders.items():
        Path(folder).mkdir(parents=True)
        for place in places:
            Image.fromarray(STACK[place]).save(Path(folder, NAMES[place]))
    assert not main(["classify", "examples", "photos", "-o", "labels.csv", "--report", "report.html"])
    page = visit()
    given = dict(zip(AWKWARD, ["=middle", "right", "left", "left"], strict=True))
    for name, label in [*given.items(), (NAMES[13], "a slip")]:
        page.get_by_label(f"Label of {name}", exact=True).fill(label)
    page.click("#undo")
    arguments = save(page)
    assert len(pd.read_csv(arguments[-1])) == len(given)

    assert not main(arguments)
    labels = pd.read_csv("labels.csv")["label"].str.lstrip("'")
    assert given.items() <= dict(zip(names_in("labels.csv"), labels, strict=True)).items()
