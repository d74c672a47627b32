"""Which lines and columns of a table are its header, its labels, its totals and its measurements."""

import bz2
import datetime
import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

import skgmn
from skgmn._files import delimited
from skgmn._files.dates import as_times

RNG = np.random.default_rng(0)
COUNTS = pd.DataFrame(RNG.poisson(6, (12, 5)), columns=list("ABCDE"))
NAMED = COUNTS.set_axis([f"s{row}" for row in range(12)]).rename_axis("unit").reset_index()
SPECTRA = RNG.random((12, 7)).round(3)


@pytest.fixture
def read(tmp_path):
    def read(table, **options):
        (tmp_path / "t.csv").write_text(
            table if isinstance(table, str) else table.to_csv(index=False), "utf-8"
        )
        return skgmn.read(tmp_path / "t.csv", **options)

    return read


@pytest.mark.parametrize(
    "label", ["id", "SampleID", "ID_find", "sampleid", "Sample #", "N°", "patient", "Row"]
)
@pytest.mark.parametrize("place", [0, 2, 5])
def test_identifiers_with_a_repeat_are_no_measurements(read, label, place):
    table = COUNTS.copy()
    table.insert(place, label, [700, *range(700, 777, 7)])
    found = read(table)
    assert (found.feature_names, found.names[:3]) == (list("ABCDE"), ["700", "700", "707"])


@pytest.mark.parametrize(
    ("label", "values", "is_measured"),
    [
        ("subject_id", np.arange(12) // 4, False),
        ("site", 1 + np.arange(12) // 4, False),
        ("lfd", RNG.permutation(12) + 1, False),
        ("site", np.arange(12) % 3, True),
        ("NO", SPECTRA[:, 0], True),
        ("Shannon index", SPECTRA[:, 0], True),
        ("seeds per plot", 7 * np.arange(12), True),
        ("Total phosphorus", 30 * SPECTRA[:, 0], True),
    ],
)
def test_a_label_alone_does_not_decide(read, label, values, is_measured):
    assert (label in read(NAMED.assign(**{label: values})).feature_names) == is_measured


@pytest.mark.parametrize("labels", [["1.1", "1.10", "1.2"], ["2E2", "2E3", "200"], ["+4915112345", "7", "8"]])
@pytest.mark.parametrize("role", ["names", "ignore"])
def test_labels_stay_as_typed(read, labels, role):
    found = read(COUNTS[:3].assign(layer=labels), **{role: "layer"})
    assert found.frame["layer"].tolist() == labels
    assert role == "ignore" or found.names == labels


def with_line(table, place, label, values):
    line = pd.DataFrame([{"unit": label, **values}])
    return pd.concat([table[:place], line, table[place:]])


@pytest.mark.parametrize(
    "table",
    [
        with_line(NAMED.assign(depth=SPECTRA[:, 0]), 12, "alle", COUNTS.sum()),
        with_line(NAMED, 0, "everything", COUNTS.sum()),
        with_line(NAMED, 12, "Total", COUNTS.sum() + 3),
        with_line(with_line(NAMED, 12, "Mean", COUNTS.mean()), 13, "SD", COUNTS.std()),
        with_line(with_line(NAMED, 12, "West Total", COUNTS[5:].sum()), 5, "East Total", COUNTS[:5].sum()),
        NAMED.assign(depth=SPECTRA[:, 0], finds=COUNTS.sum(axis=1)),
        NAMED.assign(finds=COUNTS.sum(axis=1))[["unit", "finds", *"ABCDE"]],
        NAMED.assign(tree_sum=COUNTS["A"] + COUNTS["B"], total_count=COUNTS.sum(axis=1)),
    ],
)
def test_totals_are_left_out_and_said(read, table):
    found = read(table)
    np.testing.assert_array_equal(found.data[:, :5], COUNTS)
    assert found.feature_names[5:] == ["depth"] * ("depth" in table)
    assert "totals" in " ".join(found.notes)


def test_rows_that_only_resemble_totals_stay(read):
    assert len(read("unit,A,B,C,D\na,1,1,0,0\nb,1,1,1,1\nc,0,0,1,1\n").data) == 3
    assert len(read("unit,A,B\nspring,5,9\nsummer,5,9\nMax,1,2\n").data) == 3


@pytest.mark.parametrize("labels", [range(4000, 3300, -100), [7157, 672, 1956, 4609, 5728, 207, 3845]])
def test_a_header_of_numbers(read, labels):
    for rows in (SPECTRA, np.sort(SPECTRA)):
        found = read(pd.DataFrame(rows, columns=labels))
        np.testing.assert_array_equal(found.data, rows)
        assert "header=0" in found.notes[0]


@pytest.mark.parametrize(
    ("head", "mark"),
    [
        ("# A B C D E\n", " "),
        ("#A,B,C,D,E\n", ","),
        ("# made on 3 May, by the second instrument; see the notes\n#\n# A\tB\tC\tD\tE\n", "\t"),
        ("# one two three four five\n" * 70 + "A B C D E\n", " "),
    ],
)
def test_a_header_among_comments(read, head, mark):
    found = read(head + COUNTS.to_csv(sep=mark, header=False, index=False))
    assert (found.feature_names, found.data.tolist()) == (list("ABCDE"), COUNTS.to_numpy().tolist())


def test_a_hash_may_be_part_of_a_name(read):
    assert read("#OTU ID,A,B\nx,1,2\ny,3,5\n", names="#OTU ID").names == ["x", "y"]
    assert read("#,A,B\n#1,1,2\n#2,3,5\n").names == ["#1", "#2"]


def test_a_long_header_does_not_hide_the_delimiter(read):
    table = pd.DataFrame(RNG.poisson(3, (5, 900))).add_prefix("kingdom;phylum;class;order;family;genus;" * 2)
    assert read(table).data.shape == (5, 900)


def test_negatives_in_brackets_are_not_passed_over(read):
    with pytest.raises(ValueError, match=r"'\(1.5\)' among the numbers"):
        read("A,B\n(1.5),2\n(2.5),7\n3.5,1\n")


@pytest.mark.parametrize(("ending", "packer"), [("csv.gz", gzip), ("TSV.bz2", bz2)])
def test_packed_text(tmp_path, monkeypatch, ending, packer):
    path = tmp_path / f"t.{ending}"
    path.write_bytes(packer.compress((NAMED.to_csv(index=False) + "\n" * 5000).encode()))
    np.testing.assert_array_equal(skgmn.read(path).data, COUNTS)
    monkeypatch.setattr(delimited, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(ValueError, match="when unpacked"):
        skgmn.read(path)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(ValueError, match="cannot be read"):
        skgmn.read(path)


@pytest.mark.parametrize("dtype", [">f8", ">i2", "longdouble", "f2"])
def test_arrays_of_any_type_take_the_tables_options(tmp_path, dtype):
    np.save(tmp_path / "t.npy", np.array([[1, 2, 9], [4, -1, 8]], dtype))
    found = skgmn.read(tmp_path / "t.npy", ignore="column_0", names="column_2", missing=[-1], blanks="zero")
    assert (found.names, found.data.tolist(), found.data.dtype.isnative) == (["9", "8"], [[2], [0]], True)
    assert skgmn.read(tmp_path / "t.npy", transpose=True).data.shape == (3, 2)
    with pytest.warns(UserWarning, match="header= does not apply to rows in a .npy file"):
        skgmn.read(tmp_path / "t.npy", header=0)


@pytest.mark.parametrize("form", ["25/06/{}", "25-Jun-{}", "25.06.{} 10:30", "Jun 25, {}"])
@pytest.mark.parametrize("years", [[1955, 1968, 1969, 1984], [1995, 1999, 2000, 2012]])
def test_years_of_two_digits_make_one_run_and_that_is_said(form, years):
    with pytest.warns(UserWarning, match=f"taken as {years[0]} to {years[-1]}"):
        times = as_times(pd.Series([form.format(str(year)[2:]) for year in years]))
    assert times.dt.year.tolist() == years


@pytest.mark.parametrize("day", ["2024-03-15 ", "15/03/2024 ", "2024:03:15 ", ""])
def test_fractions_of_a_second(day):
    times = as_times(pd.Series([f"{day}10:00:00", f"{day}10:00:00.25"]))
    assert times[1] - times[0] in (0.25, datetime.timedelta(seconds=0.25))


@pytest.fixture
def book(tmp_path):
    def read(rows, merged=(), formulas=(), **options):
        with xlsxwriter.Workbook(tmp_path / "t.xlsx") as file:
            file.add_worksheet("empty")
            sheet = file.add_worksheet("a & b")
            for place in merged:
                sheet.merge_range(place, "", None)
            for line, cells in enumerate(rows):
                sheet.write_row(line, 0, cells)
            for place, stored in formulas:
                sheet.write_formula(place, "=X1/X2", None, stored)
        return skgmn.read(tmp_path / "t.xlsx", **options)

    return read


def test_merged_cells_are_read_as_they_look(book):
    rows = [["Finds"], ["unit", "phase", "pots", "", "beads"], ["", "", 1, 2, "red", "blue"]]
    rows += [["a", "early", 1, 2, 3, 4], ["b", "", 5, 7, "", 9], ["c", "late", 8, 1, 2, ""]]
    found = book(rows, ["A1:F1", "A2:A3", "B2:B3", "C2:D2", "E2:F2", "B4:B5", "E4:E5", "E6:F6"])
    assert found.feature_names == ["pots 1", "pots 2", "red", "blue"]
    assert found.data.tolist() == [[1, 2, 3, 4], [5, 7, 3, 9], [8, 1, 2, 2]]
    assert found.frame["phase"].tolist() == ["early", "early", "late"]


@pytest.mark.parametrize(("stored", "message"), [("#REF!", "'#REF!'"), ("", "no stored"), (0, "no stored")])
@pytest.mark.parametrize(("place", "where"), [("C4", "Line 4.*'B'"), ("F13", "Line 13.*'E'")])
def test_a_formula_without_a_value_is_named(book, stored, message, place, where):
    rows = [list(NAMED), *NAMED.to_numpy().tolist()]
    with pytest.raises(ValueError, match=message) as refusal:
        book(rows, formulas=[(place, stored)], blanks="zero")
    assert refusal.match(where)


def test_a_computed_zero_is_a_zero(book):
    rows = [list(NAMED), *NAMED.to_numpy().tolist()]
    assert book(rows, formulas=[("B2", 0), ("C2", 4)]).data[0, :2].tolist() == [0, 4]


def save_ods(path, *rows):
    body = "".join(f"<table:table-row{repeat}>{cells}</table:table-row>" for repeat, cells in rows)
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest/>")
        file.writestr("content.xml", f'<book><table:table table:name="S">{body}</table:table></book>')
    return path


def test_opendocument(tmp_path):
    def cell(value, more=""):
        return f'<table:table-cell office:value-type="float" office:value="{value}" {more}/>'

    far = ' table:number-rows-repeated="1000000"'
    blank = '<table:table-cell table:number-columns-repeated="1000"/>'
    rows = [("", cell(0.5, 'table:number-rows-spanned="2"') + cell(0.25) + blank)]
    rows += [("", "<table:covered-table-cell/>" + cell(7)), ("", cell(1.5) + cell(3))]
    found = skgmn.read(save_ods(tmp_path / "t.ods", *rows, (far, blank)))
    assert found.data.tolist() == [[0.5, 0.25], [0.5, 7], [1.5, 3]]
    with pytest.raises(ValueError, match="#ERROR"):
        skgmn.read(save_ods(tmp_path / "t.ods", *rows, ("", cell(1) + cell(0, 'calcext:value-type="error"'))))
    with pytest.raises(ValueError, match="the limit is 50,000,000"):
        skgmn.read(save_ods(tmp_path / "t.ods", (far, cell(1, 'table:number-columns-repeated="51"'))))


@pytest.mark.parametrize("form", ["+49151{:07}", "{}E2"])
def test_codes_are_labels_under_any_header(read, form):
    codes = [form.format(row**2 + 1) for row in range(12)]
    found = read(COUNTS.assign(where=codes))
    assert (found.feature_names, found.names) == (list("ABCDE"), codes)


def test_a_statistic_is_left_out_where_its_numbers_agree(read):
    table = pd.DataFrame(SPECTRA, [*NAMED["unit"][:-1], "SE"], list("ABCDEFG"))
    found = read(pd.concat([table, table.agg(["min", "max", "std"]).round(3)]).to_csv())
    assert found.names == table.index.tolist()
