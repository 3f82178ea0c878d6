"""Group labels, category levels and bookkeeping columns, on synthetic tables."""

import numpy as np
import pandas as pd
import pytest

import eqgen
from eqgen.data import read_table
from eqgen.data.labels import compute_label_key

GROUP_CODES = np.repeat(np.arange(8), 12)
SPELLINGS = {
    "specimen after a comma": lambda source, row: f"{source}, S{row}",
    "specimen after the year in parentheses": lambda source, row: f"{source[:-4]}({source[-4:]}) PG-{row % 12}a",
    "specimen as a word": lambda source, row: f"{source} {'ABCDEFGHIJKL'[row % 12]}",
    "specimen with several rows": lambda source, row: f"{source}_S{row % 2}".replace(" ", "_"),
    "specimen first": lambda source, row: f"S{row} ({source})",
    "reference number": lambda source, row: f"{source[:-4]}[{source[-2:]}] S{row}",
    "no year": lambda source, row: f"{source[:-5]} - S{row}",
    "specimen before a stroke": lambda source, row: f"S{row}/{source}",
    "et al. and no year": lambda source, row: f"{source[:-5].removesuffix(' et al.')} et al. S{row % 12 // 2}",
    "case": lambda source, row: [source, source.upper(), source.lower()][row % 3],
    "punctuation": lambda source, row: f"{source[:-5]}, ({source[-4:]})." if row % 2 else source,
    "spacing and accents": lambda source, row: (
        source.replace(" and ", "&").replace("ü", "u").replace(" ", "") if row % 2 else source
    ),
}


def list_codes(notes):
    return [note.code for note in notes]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_of_a_study_are_one_group(spelling, slabs, read_saved):
    slabs["Source"] = [SPELLINGS[spelling](source, row) for row, source in enumerate(slabs["Source"])]
    dataset = read_saved(slabs).tests("P")
    assert pd.factorize(dataset.groups)[0].tolist() == GROUP_CODES.tolist()
    assert any("8 studies" in note and "counts as" in note for note in dataset.notes)


@pytest.mark.parametrize(
    "labels",
    [
        ("Han 2003a", "Han 2003b"),
        ("Han 2003 series A", "Han 2003 series B"),
        ("Ref 1", "Ref 11"),
        ("Tan et al. [34]", "Tan et al. [35]"),
        ("10.1016/j.engstruct.2019.101", "10.1016/j.engstruct.2019.202"),
    ],
)
def test_different_studies_stay_apart(labels, slabs):
    assert set(read_table(slabs.assign(Source=np.repeat(labels, 48))).tests("P").groups) == set(labels)


@pytest.mark.parametrize(
    "labels", [("1.5", "15"), ("B1-1", "B11"), ("A+", "A-", "A"), ("-45", "45"), ("<5", ">5"), ("X", "X'")]
)
def test_meaningful_punctuation_gives_different_keys(labels):
    assert len(set(map(compute_label_key, labels))) == len(labels)


@pytest.mark.parametrize("distinct_count", [90, 96])
def test_nearly_one_label_a_row_is_reported(distinct_count, slabs):
    slabs["Source"] = [f"T{row % distinct_count}" for row in range(96)]
    assert "data.singleton_groups" in list_codes(read_table(slabs).tests("P").notes)
    renamed = read_table(slabs.rename(columns={"Source": "Tag"}))
    assert "data.singleton_groups" in list_codes(renamed.tests("P", group="Tag").notes)
    assert read_table(slabs.assign(Lab=GROUP_CODES + 11)).tests("P").group_column == "Lab"


@pytest.mark.parametrize("header", ["database_source", "Source/Ref", "Literature cited", "Name of the study"])
def test_source_is_preferred_to_a_year_and_to_a_number(header, slabs, read_saved):
    slabs.insert(0, "publication_year", 2000 + GROUP_CODES // 2)
    slabs.insert(0, "Source#", GROUP_CODES // 2)
    slabs["Source"] = [f"{source[:-5]} thesis" for source in slabs["Source"]]
    dataset = read_saved(slabs.rename(columns={"Source": header})).tests("P")
    assert (len(set(dataset.groups)), list(dataset.input_columns)) == (8, ["c", "h", "fc"])


def test_bookkeeping_columns_are_no_inputs(slabs, read_saved):
    rows = np.arange(96)
    bookkeeping = {
        "Lfd. Nr.": rows + 1,
        "Record key": rows * 37 + 1000,
        "Pile #": rows % 12 + 1,
        "Position": rows[::-1] + 1,
        "Paper nb": GROUP_CODES * 3 + 5,
        "Bib": GROUP_CODES + 1,
        "Yr of issue": 2001 + rows % 5,
        "Jaar": 1990 + 3 * GROUP_CODES,
        "Test date": 20190301 + rows % 20,
        "Page": 100 + rows % 7,
        "Remarks": ["checked", "from a plot"] * 48,
        "Origin": ["Punching of flat slabs: a collection of older tests"] * 80 + ["Own tests"] * 16,
        "Tag": [f"k{row}-b" if row % 2 else str(row) for row in rows],
    }
    dataset = read_saved(slabs.assign(**bookkeeping)).tests("P")
    assert (list(dataset.input_columns), dataset.category_names) == (["c", "h", "fc"], ())


def test_bookkeeping_is_recognized_without_groups_in_any_language(slabs):
    bookkeeping = {"Sorszám": np.arange(96) + 1, "Megjelenés": 1971 + 6 * GROUP_CODES, "Batch ID": 3 * GROUP_CODES}
    frame = slabs.drop(columns="Source").assign(**bookkeeping, Cycles=np.arange(96) * 37 % 101)
    assert list(read_table(frame).tests("P").input_columns) == ["c", "h", "fc", "Cycles"]


def test_row_counter_stays_an_input_of_a_time_series(slabs):
    frame = slabs.drop(columns="Source").assign(Ciklus=np.arange(96) + 1, **{"P (kN)": np.sort(slabs["P (kN)"])})
    assert "Ciklus" in read_table(frame).tests("P").input_columns


@pytest.mark.parametrize("pattern", ["Aho, J. ({})", "王等（{}）", "Иванов и др., {}", "AHO ET AL {}"])
def test_citations_under_an_unknown_header_are_groups(pattern, slabs):
    frame = slabs.drop(columns="Source").assign(Forrás=[pattern.format(1990 + code) for code in GROUP_CODES])
    assert len(set(read_table(frame).tests("P").groups)) == 8


def test_counts_and_properties_are_not_bookkeeping(slabs):
    rows = np.arange(96)
    properties = {
        "Number of bars": rows % 12 + 1,
        "Cycle number": rows % 12 + 1,
        "Rebound number": 25 + rows * 7 % 20,
        "Bolt number": rows % 4 + 1,
        "No. bars": rows % 5 + 2,
        "Beam count": rows % 3 + 2,
        "Pipe ID": [50, 75, 100] * 32,
        "Link spacing": [100, 150, 200] * 32,
        "Year built": 1950 + rows * 7 % 40,
        "Density": 1900 + 20 * GROUP_CODES,
    }
    dataset = read_table(slabs.assign(**properties, **{"Aggregate source": ["river", "quarry"] * 48})).tests("P")
    assert [variable.header for variable in dataset.inputs][3:] == list(properties)
    assert (dataset.group_column, dataset.category_names) == ("Source", ("AS",))


def test_spellings_of_a_level_are_one_level(slabs, read_saved):
    support = ["simply supported", "fixed"] * 46 + ["Simply-supported", "FIXED", "simply  supported.", "fixed"]
    table = read_saved(slabs.assign(support=support))
    assert table.tests("P").categories["support"].tolist() == ["simply supported", "fixed"] * 48
    assert "data.levels_merged" in list_codes(table.notes)
    assert [len(table.tests("P", where=f'support == "{level}"')) for level in ("fixed", "FIXED")] == [48, 48]


def test_case_to_predict_takes_the_level_that_it_spells(write_csv):
    path = write_csv([["d", "shape"], [10, "Flat-Slab"], [10, "a"], [10, "A"], [10, "dome"]])
    prediction = eqgen.predict('y = d*lookup(shape, "flat slab": 2, "a": 3, "A": 4)', path)
    np.testing.assert_equal(prediction.values, [20, 30, 40, np.nan])
