"""Tables as spreadsheets in many countries save them, and as people type them."""

import datetime
import io

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

import skgmn
from skgmn._files.cells import as_number
from skgmn._files.dates import as_times
from skgmn._files.delimited import write_delimited
from skgmn._files.workbook import write_workbook

CLEAN = "site,oak,pine,ash\nA,0.5,1200,3\nB,1.25,7,-4\nÇ,2,30,5\n"
VALUES = [[0.5, 1200, 3], [1.25, 7, -4], [2, 30, 5]]


@pytest.fixture
def read(tmp_path):
    def read(text, saved_in="utf-8", **options):
        (tmp_path / "t.csv").write_bytes(text.encode(saved_in))
        return skgmn.read(tmp_path / "t.csv", **options)

    return read


def save_workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for line, cells in enumerate(rows):
                sheet.write_row(line + 1, 1, cells)
    return path


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1\u202f200").replace("-", "−"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("1200", "1'200"),
        CLEAN.replace("1200", '"1,200"').replace("0.5", "5e-1"),
        CLEAN.replace("0.5", '"0,5"').replace("1.25", '"1,25"'),
        "Pollen, 2024\n\n" + CLEAN,
        "Pollen,,,\nby,Lab 3,,\n,,,\n" + CLEAN.replace("\nB", "\n,,,\n\nB") + "\nSource: lab\n",
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("site", ""),
        CLEAN.replace("site,", ""),
        CLEAN + "Total,3.75,1237,4\n",
        "site,oak,pine,ash,sum\nA,0.5,1200,3,1203.5\nB,1.25,7,-4,4.25\nÇ,2,30,5,37\n",
        ",site,oak,pine,ash,note\n0,A,0.5,1200,3,\n1,B,1.25,7,-4,wet\n2,Ç,2,30,5,wet\n",
    ],
)
def test_the_spelling_of_a_table_changes_nothing(read, text):
    table = read(text)
    assert (table.names, table.feature_names) == (["A", "B", "Ç"], ["oak", "pine", "ash"])
    assert table.data.tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "message", "options", "value"),
    [
        ("a;b\n1.234;5\n7;6\n", "may be 1.234 or 1234.*decimal=", {"decimal": ","}, 1234),
        ('a,b\n"1,234",5\n7,6\n', "may be 1234 or 1.234.*decimal=", {"decimal": ","}, 1.234),
        (
            "a,b\n<0.1,5\n7.5,6\n8,1\n",
            "Line 2.*'<0.1'.*'a'.*missing=",
            {"missing": "<0.1", "blanks": "zero"},
            0,
        ),
        ("a,b\n1.5,5\n7,6,3\n8,1\n", "Line 3.*3 cells.*header=", None, None),
        ('a,b\n1.5,"5\n7,6\n', "stray quotation mark", None, None),
        ("a,b\nx,y\nz,w\n", "no column of numbers", None, None),
        ("a,b\n", "no column of numbers", None, None),
        ("\n\n", "is empty", None, None),
    ],
)
def test_what_is_unclear_is_refused_with_the_way_out(read, text, message, options, value):
    with pytest.raises(ValueError, match=message):
        read(text)
    if options:
        assert read(text, **options).data[0, 0] == value


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(read, encoding):
    with pytest.raises(ValueError, match=f"encoding={encoding}"):
        read(CLEAN, encoding)
    assert read(CLEAN, encoding, encoding=encoding).names[2] == "Ç"


def test_a_header_may_be_absent_or_numbers(read):
    bare = read("0.5,2\n0.25,3\n")
    assert (bare.data.shape, "header=1" in bare.notes[0]) == ((2, 2), True)
    assert read("0.5,2\n0.25,3\n", header=1).feature_names == ["0.5", "2"]
    rows = pd.DataFrame(np.random.default_rng(0).random((4, 7)))
    for text in (
        rows.to_csv(),
        rows.to_csv(index=False),
        rows.set_axis(range(400, 470, 10), axis=1).to_csv(),
    ):
        np.testing.assert_array_equal(read(text).data, rows)


@pytest.mark.parametrize("labels", [["007", "012", "003"], ["12", "40", "7"], ["1", "2a", "3"]])
def test_numbers_that_label_rows_are_no_measurements(read, labels):
    table = read("grave,pins,pots\n" + "".join(f"{label},1,{row % 2}\n" for row, label in enumerate(labels)))
    assert (table.names, table.feature_names) == (labels, ["pins", "pots"])


def test_a_column_of_labels_is_known_by_its_header_anywhere(read):
    assert read("pins,pots,Sample No.\n1,9,12\n5,4,7\n3,8,31\n").names == ["12", "7", "31"]
    assert read("pins,pots,beads\n1,9,12\n5,4,7\n3,8,31\n").data.shape == (3, 3)


def test_columns_can_be_chosen_and_samples_may_stand_in_columns(read):
    assert read(CLEAN, ignore="pine").feature_names == ["oak", "ash"]
    assert read(CLEAN, columns=["ash"], names="pine").names == ["1200", "7", "30"]
    np.testing.assert_array_equal(read(CLEAN, transpose=True).data.T, VALUES)
    with pytest.raises(ValueError, match=r"no column 'elm'. It has 'site', 'oak'"):
        read(CLEAN, ignore="elm")


def test_blanks_are_said_aloud(read):
    text = "grave,pins,pots\nA,,2\nB,3,NA\nC,-999,1\n"
    with pytest.warns(UserWarning, match="3 blank cells: taken as not measured.*blanks=zero"):
        assert np.isnan(read(text, missing=[-999]).data).sum() == 3
    assert read(text, missing=[-999], blanks="zero").data.tolist() == [[0, 2], [3, 0], [0, 1]]


@pytest.mark.parametrize(
    "text",
    [
        ",a,b,c\na,0,1,2\nb,1,0,3\nc,2,3,0\n",
        ",a,b,c\na,0\nb,1,0\nc,2,3,0\n",
        ",a,b,c\na,,1,2\nb,,,3\nc,,,\n",
        ",c,a,b\na,2,0,1\nb,3,1,0\nc,0,2,3\n",
        "0,1,2\n1,0,3\n2,3,0\n",
    ],
)
def test_a_matrix_of_distances(read, text):
    assert read(text).data.tolist() == [[0, 1, 2], [1, 0, 3], [2, 3, 0]]


@given(st.floats(-1e12, 1e12), st.sampled_from([",.", ".,", " ,", "'."]), st.integers(0, 6))
def test_a_number_in_any_spelling(value, marks, digits):
    text = f"{value:,.{digits}f}".translate(str.maketrans(",.", marks))
    assert as_number(text, marks[1]) == float(f"{value:.{digits}f}")


@pytest.mark.parametrize(
    "dates",
    [
        ("2024-02-01", "2024-03-15T00:00"),
        ("01.02.2024", "15.03.2024"),
        ("1/2/24", "15/3/24"),
        ("2/1/2024", "3/15/2024"),
        ("2024/02/01", "2024/03/15"),
        ("1 Feb 2024", "15 Mar 2024"),
        (datetime.date(2024, 2, 1), "2024-03-15"),
    ],
)
@pytest.mark.filterwarnings("ignore:Column 'when' has years of two digits")
def test_dates(dates):
    times = as_times(pd.Series([dates[0], None, "?", dates[1]], name="when"))
    assert times.tolist() == [pd.Timestamp(2024, 2, 1), pd.NaT, pd.NaT, pd.Timestamp(2024, 3, 15)]


def test_unclear_dates_are_refused():
    with pytest.raises(ValueError, match=r"'01/02/2024' may have the day or the month first.*date_format="):
        as_times(pd.Series(["01/02/2024", "03/03/2024"]))
    assert as_times(pd.Series(["01/02/2024"]), "%d/%m/%Y")[0].month == 2
    for numbers in ([1100, 1300], [5, 9]):
        with pytest.raises(ValueError, match=r"'c\. 1200'"):
            as_times(pd.Series([numbers[0], "c. 1200", numbers[1]]))


def test_a_workbook_reads_as_its_csv_and_a_sheet_must_be_chosen(tmp_path):
    rows = [
        ["Pollen"],
        [],
        ["site", "oak", "pine", "ash"],
        *([n, *v] for n, v in zip("ABC", VALUES, strict=True)),
    ]
    assert (
        skgmn.read(save_workbook(tmp_path / "a.xlsx", about=[["by", "lab"]], counts=rows)).data.tolist()
        == VALUES
    )
    path = save_workbook(tmp_path / "b.xlsx", about=[[1], [2]], counts=rows)
    with pytest.raises(ValueError, match=r"'about', 'counts'. Choose one with sheet="):
        skgmn.read(path)
    assert skgmn.read(path, sheet="counts").names == list("ABC")


def test_a_sheet_that_spans_too_many_cells_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD4000", 2)
    with pytest.raises(ValueError, match="the limit is 50,000,000"):
        skgmn.read(tmp_path / "a.xlsx")


def test_text_stays_text_and_values_keep_their_type(tmp_path):
    cells = ["=A1", "@x", "+SUM(1)", "<b>", "007", "http://a.example", -1.5, datetime.date(2024, 2, 1), True]
    table = pd.DataFrame({"=B2": pd.Series(cells, dtype=object)})
    write_workbook(tmp_path / "a.xlsx", table, ["=1"])
    book = CalamineWorkbook.from_path(tmp_path / "a.xlsx")
    assert [row[0] for row in book.get_sheet_by_index(0).to_python()] == ["=B2", *cells]
    write_delimited(text := io.StringIO(), table)
    assert text.getvalue().split()[:8] == ["'=B2", "'=A1", "'@x", "'+SUM(1)", *map(str, cells[3:7])]
