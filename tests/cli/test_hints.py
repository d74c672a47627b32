"""Ranges, groups, periods, batches and tips through the command, and what its summary says of them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kendalltau

pytestmark = pytest.mark.usefixtures("brief_training")

RNG = np.random.default_rng(0)
T = RNG.permutation(24)
NAMES = [f"grave {t}" for t in T]
ARC = pd.DataFrame({"grave": NAMES, "x": np.cos(T / 8), "y": np.sin(T / 8)})
LOOP = pd.DataFrame({"grave": NAMES, "x": np.cos(T * np.pi / 12), "y": np.sin(T * np.pi / 12)})


def tau(table):
    return kendalltau(table["position"], T[table["row"]])[0]


def on_rows(cells):
    return [cells.get(t) for t in T]


def test_ranges_in_one_column_or_in_two_give_the_same(skgmn):
    typed = on_rows({1: "before 200 BC", 8: "150–100 BC", 14: "20 BC - AD 30", 22: "after AD 150"})
    ends = {"from": on_rows({8: -150, 14: -20, 22: 150}), "to": on_rows({1: -200, 8: -100, 14: 30})}
    ARC.assign(date=typed).to_csv("one.csv", index=False)
    ARC.assign(**ends).to_csv("two.csv", index=False)
    one = skgmn("order one.csv --times date --suggest 2")
    assert tau(one.table) == pytest.approx(1)
    assert -125 < one.table["time"][11] < 5
    two = skgmn("order two.csv --times from..to")
    assert "Ordered by 2 columns" in two.said
    pd.testing.assert_frame_equal(two.table.iloc[:, :10], one.table.iloc[:, :10])

    asked = one.table.dropna(subset="suggested")
    assert sorted(asked["suggested"]) == [1, 2]
    assert asked["date"].isna().all()
    for name, reason in zip(asked["name"], asked["would_settle"], strict=True):
        assert f"  {name}: {reason}\n" in one.said


def test_times_compare_only_within_their_group(skgmn):
    cores = {2: "Östra", 9: "O\u0308stra ", 15: "West", 20: "West", 22: "west"}
    ARC.assign(depth=on_rows({2: 50, 9: 60, 15: 1, 20: 2}), core=on_rows(cores)).to_csv("in.csv", index=False)
    run = skgmn("order in.csv --times depth --time-groups core")
    assert tau(run.table) == pytest.approx(1)
    assert "time" not in run.table
    assert "est' as different" in run.said


@pytest.mark.parametrize("form", ["{hour}:00", "{hours}", "2024-03-0{day} {hour:02}:00"])
def test_times_count_modulo_the_period(skgmn, form):
    times = {t: form.format(hour=t, hours=t + 24 * (t % 2), day=1 + t % 2) for t in range(0, 24, 3)}
    LOOP.assign(when=on_rows(times)).to_csv("in.csv", index=False)
    table = skgmn("order in.csv --times when --period 24h").table
    truth = T[table["row"]]
    hours = table["time"] if form == "{hours}" else pd.to_timedelta(table["time"]) / pd.Timedelta(hours=1)
    for found in (hours, 24 * table["progress"]):
        assert np.abs((found - truth + 12) % 24 - 12).max() < 1.5


def test_a_label_that_explains_the_order_is_named_and_can_be_taken_out(skgmn):
    t = np.tile(np.linspace(0, 1, 30), 2)
    donor = np.repeat(["a", "b"], 30)
    X = np.c_[np.cos(2 * t), np.sin(2 * t), 3.0 * (donor == "b")] + np.random.default_rng(0).normal(
        0, 0.02, (60, 3)
    )
    pd.DataFrame(X, columns=list("xyz")).assign(donor=donor).to_csv("in.csv", index=False)
    assert "give --batches donor." in skgmn("order in.csv --prepare none").said
    run = skgmn("order in.csv --prepare none --batches donor")
    assert "explains" not in run.said
    assert abs(kendalltau(run.table["progress"], t[run.table["row"]])[0]) > 0.8


def test_a_label_in_the_table_of_hints_is_named_too(skgmn):
    ARC.to_csv("in.csv", index=False)
    ARC[["grave"]].assign(first=T == 0, site=np.where(T < 12, "a", "b")).to_csv("more.csv", index=False)
    assert "'site' explains 7" in skgmn("order in.csv --hints more.csv --start first=True").said


def test_the_workbook_has_the_matrix_and_can_be_ordered_again(skgmn):
    peaks = RNG.permutation(8)
    counts = pd.DataFrame(np.rint(50 * np.exp(-((T[:, None] - 3 * peaks) ** 2) / 20)), NAMES, peaks)
    counts = counts.add_prefix("type ").rename_axis("grave")
    counts.to_csv("in.csv")
    skgmn(f"order in.csv --start {T.argmin()} --suggest 1 -o out.xlsx")
    sheets = pd.read_excel("out.xlsx", None, index_col=0, engine="calamine")
    expected = counts.iloc[T.argsort(), peaks.argsort()].rename_axis("name")
    pd.testing.assert_frame_equal(sheets["matrix"], expected, check_dtype=False)
    again = skgmn("order out.xlsx --start 0 --suggest 1")
    assert "Ordered by 8 columns" in again.said
    assert ["name", *sheets["table"]] == list(again.table)


def test_a_first_column_of_counts_may_repeat_a_value(skgmn):
    pd.DataFrame({"a": 7 * T.clip(1), "b": 200 - 5 * T, "c": T**2}).to_csv("in.csv", index=False)
    assert "Ordered by 3 columns" in skgmn("order in.csv").said


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--times a --start kind=late", "--start marks 'grave 20', but 'grave 3' has an earlier time"),
        ("--times a..b", "--times contradicts itself at 'grave 20'"),
        ("--times a..c", "the column 'c', which the input does not have"),
        ("--times kind", "'early'"),
        (
            "--start kind=late --end kind=late",
            "'grave 20' cannot come both first and last. For a loop, pass --cyc",
        ),
        ("--start kind=late --tip kind=late", "--tip contradicts --start: 'grave 20' is marked"),
        ("--start kind=early --tip kind=late --tip b=4", "'grave 20' both 'late' and '4'"),
        ("--start kind=early --tip kind=late --method path", "cannot be combined with --tip"),
        ("--tip kind=late", "--tip needs --start"),
        ("--time-groups kind", "--time-groups needs --times"),
        ("--batches kind", "has no 'kind'. --batches needs one for every row"),
        ("--period 5m", "The units are"),
        ("--period 24 --times clock", "needs a unit"),
        ("--period 1d --times a", "whole periods"),
        ("--method tree", "needs --start"),
        ("--sequences kind --n-sequences 2", "--sequences cannot go with --n-sequences"),
    ],
)
def test_a_mistake_is_named_in_rows_and_flags(skgmn, flags, message):
    columns = {"a": {3: 1, 20: 9}, "b": {20: 4}, "kind": {3: "early", 20: "late"}, "clock": {3: "8:30"}}
    ARC.assign(**{label: on_rows(cells) for label, cells in columns.items()}).to_csv("in.csv", index=False)
    assert message in skgmn(f"order in.csv --columns x --columns y {flags}", 1).said
    assert [path.name for path in Path().iterdir()] == ["in.csv"]
