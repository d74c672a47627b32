"""The command on tables, and the command itself."""

import subprocess
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy.stats import kendalltau

pytestmark = pytest.mark.usefixtures("brief_training")

RNG = np.random.default_rng(0)
T = RNG.permutation(40) / 39
PROFILE = np.exp(-((T[:, None] - np.linspace(0, 1, 12)) ** 2) / 0.03)
COUNTS = pd.DataFrame(RNG.poisson(20 * PROFILE * RNG.uniform(1, 10, (40, 1)))).add_prefix("type ")
NAMES = ["=A1", "<b>", "../x", "007", r"$\x$", *(f"grave {row}" for row in range(5, 40))]


def tau(table):
    return kendalltau(table["position"], T[table["row"]])[0]


def test_a_workbook_of_counts_with_a_few_dates(skgmn):
    dates = pd.Series(pd.Timestamp(2000, 1, 1) + pd.to_timedelta(np.rint(3900 * T), "D"))
    own = pd.DataFrame({"grave": NAMES, "date": dates.where(np.rint(39 * T) % 6 == 1), "time": "late"}).join(
        COUNTS
    )
    options = {"options": {"strings_to_formulas": False}}
    own.to_excel("in.xlsx", index=False, startrow=2, engine="xlsxwriter", engine_kwargs=options)
    said = skgmn("order in.xlsx --times date -o out.xlsx --report a.html").said
    assert "square root of each row's shares. To stop that, give --prepare none" in said
    table = pd.read_excel("out.xlsx", engine="calamine", dtype={"grave": str})
    assert tau(table) > 0.95
    kept = table.iloc[:, 11:].set_axis(table["row"].to_numpy()).sort_index()
    pd.testing.assert_frame_equal(kept, own.rename(columns={"time": "time_input"}), check_dtype=False)
    assert (table["time"] - dates[table["row"]].to_numpy()).abs().median() < pd.Timedelta(days=150)
    assert (table["time_low"] <= table["time_high"]).all()
    assert "<b><" not in Path("a.html").read_text("utf-8").replace("<b>&lt;", "")
    assert "<td>&lt;b&gt;</td>" in Path("a.html").read_text("utf-8")


def test_columns_in_different_units_are_standardised_unless_that_is_stopped(skgmn):
    columns = {"dust": RNG.normal(0, 900, 40), **{f"x{k}": np.cos(k * T + k) / 100 for k in range(1, 7)}}
    pd.DataFrame(columns).to_csv("in.csv", index=False, sep=";", decimal=",")
    run = skgmn("order in.csv")
    assert abs(tau(run.table)) > 0.8
    assert "different units" in run.said
    run = skgmn("order in.csv --prepare none")
    assert abs(tau(run.table)) < 0.5
    assert "Column 'dust' varies" in run.said
    assert "give --prepare standardize" in run.said


def test_a_matrix_of_distances_comes_back_with_rows_and_columns_in_order(skgmn):
    pd.DataFrame(np.abs(T - T[:, None]), NAMES[5:] + list("abcde"), NAMES[5:] + list("abcde")).to_csv(
        "in.csv"
    )
    run = skgmn("order in.csv --report a.html")
    assert abs(tau(run.table)) == pytest.approx(1)
    assert list(run.table)[-40:] == run.table["name"].tolist()
    assert "took it as distances" in run.said


def test_blanks_are_said_and_rows_left_out_are_kept(skgmn):
    table = COUNTS.mask(COUNTS == 0).assign(stage=np.where(T == 1, "last", "")).set_axis(NAMES)
    table.reindex([*NAMES, "empty"]).to_csv("in.csv")
    run = skgmn("order in.csv --end stage=last --blanks zero -o - -o out.h5ad")
    assert tau(run.table[:40]) > 0.95
    assert run.table.iloc[-1].dropna().tolist() == ["empty", 40]
    assert "'=A1" in run.table["name"].tolist()
    assert b"nullable" not in Path("out.h5ad").read_bytes()  # anndata would refuse to write that again
    assert anndata.read_h5ad("out.h5ad").obs["skgmn_pseudotime"].idxmax() == NAMES[T.argmax()]
    assert "not measured. If they are zeros, give --blanks zero" in skgmn("order in.csv").said


def test_noise_is_not_passed_off_as_an_order(skgmn):
    np.save("in.npy", np.random.default_rng(0).normal(size=(40, 20)))
    assert skgmn("order in.npy").said.startswith("Do not rely on this order")


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("order absent.csv", 1, "absent.csv does not exist"),
        ("order in.csv -o out/", 1, "cannot be written as 'out/'"),
        ("order in.csv -o in.csv --force", 1, "would replace the input"),
        ("order in.csv --times age", 1, "'age', which the input does not have. There are 'type 0'"),
        ("order in.csv --delimiter ;;", 1, "--delimiter must be one character"),
        ("order in.csv --metric nearness", 1, "nearness"),
        ("order in.csv --method best", 2, "'best' is not one of"),
        ("order in.csv --cylic", 2, "--cyclic"),
        ("order", 2, "Missing argument"),
    ],
)
def test_a_mistake_is_one_line(skgmn, line, status, message):
    COUNTS.to_csv("in.csv", index=False)
    assert message in skgmn(line, status).said


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "skgmn", "order", "--help"]
    done = subprocess.run(command, capture_output=True, check=True, encoding="utf-8")
    assert "numbered" in done.stdout
    assert not {"torch", "numpy"} & {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
