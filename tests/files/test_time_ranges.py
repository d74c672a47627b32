"""Ranges, eras and clock times as people type them."""

import datetime

import numpy as np
import pandas as pd
import pytest

from skgmn._files.durations import as_clock, as_seconds
from skgmn._files.time_ranges import read_times

OPEN = np.nan


def read(*cells, **options):
    return read_times(pd.Series(cells, name="date", dtype=object), **options)


@pytest.mark.filterwarnings("ignore:Column 'date' has")
@pytest.mark.parametrize(
    ("expected", "cells"),
    [
        ((1375, 1475), "1375-1475;1375–1475;1375 — 1475;1375 to 1475;1375..1475;1375/1475;1425 ± 50"),
        ((1375, 1475), "between 1375 and 1475;From 1375 to 1475;AD 1375-1475;c. 1375-c. 1475;1375 -1475 CE"),
        ((1375, 1380), "1375-80;1375/80"),
        ((1200, OPEN), "after 1200;post-1200;>1200;1200+;1200-;1200 or later;TPQ 1200;not before AD 1200"),
        ((OPEN, 900), "before 900;pre-900;< 900;900 or earlier;..900;before c. 900"),
        ((1400, 1400), "c. 1400;ca.1400;c1400;circa 1400;~1400;1400?;1400 AD;1400;c. AD 1400"),
        ((-500, -400), "500-400 BC;500 B.C.–400 B.C.;-500--400;−500 – −400;5th century BCE;450±50 cal BC"),
        ((-50, 50), "50 BC - AD 50;50BC-50AD;-50-50;-50 to 50"),
        ((-900, OPEN), "after 900 BC;after -900"),
        ((1300, 1500), "14th-15th century;14th c. - 15th c."),
        ((0.5, 2.5), "0.5-2.5;0,5-2,5"),
    ],
)
def test_each_spelling_of_a_range(expected, cells):
    for cell in cells.split(";"):
        found = read(cell, "1-2", None, "n/a", 7.5).to_numpy()
        np.testing.assert_array_equal(found, [expected, (1, 2), (OPEN, OPEN), (OPEN, OPEN), (7.5, 7.5)], cell)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("1200-900", "ends before it begins"),
        ("400-500 BC", "ends before it begins"),
        ("50 BC - 100", "in which era it ends"),
        ("1375-80 BC", "cut short"),
        ("1105-12", "a month or a range"),
        ("3000 BP", "compare with no others"),
        ("-1200", "negative, or open"),
        ("late medieval", "no number, range or year"),
        ("1300s", "no number, range or year"),
        ("1,200-1,300", "decimal mark"),
    ],
)
def test_what_is_ambiguous_is_named(cell, cause):
    with pytest.raises(ValueError, match=cause):
        read("1375-1475", "1500-", cell)


def test_what_is_assumed_is_said():
    with pytest.warns(UserWarning, match="'300', which were taken as AD"):
        assert read("500 BC", "300").tolist() == [-500, 300]
    with pytest.warns(UserWarning, match="'c. 1400', which were taken as exact"):
        assert read("c. 1400", 1500).tolist() == [1400, 1500]


def test_times_that_are_no_ranges_stay_one_column():
    assert read("3000 BP", "2000 cal BP").tolist() == [-3000, -2000]
    assert read("ZT04", "ZT 16").tolist() == [4, 16]
    assert read("2020-11", "2021-01").dt.month.tolist() == [11, 1]
    assert read("11-2020", "01-2021", date_format="%m-%Y").dt.month.tolist() == [11, 1]
    with pytest.raises(ValueError, match="give the form"):
        read("11-2020", "01-2021")
    assert read("20200113-103000", "20200302-090000").dt.hour.tolist() == [10, 9]
    assert read("13-01-2020", "02-03-2020").dt.month.tolist() == [1, 3]
    assert read("2020-01-13T10:00:00-05:00", "2020-03-02T10:00:00-05:00").dt.hour.tolist() == [15, 15]
    assert read("13 May 2020", "2 June 2020").dt.month.tolist() == [5, 6]


def test_ranges_of_dates_and_of_clock_times():
    found = read("2020-01-05 – 2020-02-01", "after 2020-03-01", "2020-04-01/2020-05-01", "2020-06-01")
    assert found["earliest"].dt.month.tolist() == [1, 3, 4, 6]
    assert found["latest"].dt.month.fillna(0).tolist() == [2, 0, 5, 6]
    found = read("22:00-1:30", "8 pm", datetime.time(6), "90 min", periodic=True) / pd.Timedelta(hours=1)
    assert found.to_numpy().tolist() == [[22, 1.5], [20, 20], [6, 6], [1.5, 1.5]]
    assert read("22-2", periodic=True).to_numpy().tolist() == [[22, 2]]


def test_two_columns_give_the_two_ends():
    found = read_times(pd.Series(["5th century BC", None, -20]), pd.Series(["AD 10", "1st century AD", None]))
    np.testing.assert_array_equal(found, [[-500, 10], [OPEN, 100], [-20, OPEN]])


@pytest.mark.parametrize("seconds", [0, 10, 3600, 90_000.25, 200_000])
def test_a_clock_time_that_is_written_reads_the_same(seconds):
    assert as_seconds(as_clock(pd.Timedelta(seconds=seconds))) == seconds


def test_a_month_among_plain_years_is_refused_only_where_it_could_be_a_range():
    with pytest.raises(ValueError, match="a month or a range"):
        read("1105-12", "1300")
    assert read("2020-03", "2020-11").dt.month.tolist() == [3, 11]
    assert read("2005-11", "2005-12").dt.month.tolist() == [11, 12]
