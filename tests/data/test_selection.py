import tomllib

import numpy as np
import pandas as pd
import pytest
import tomli_w

from eqgen.core.errors import InputError
from eqgen.data import DatasetOptions, ReadOptions, read_table
from eqgen.expressions import to_text

SEQUENCE = list(range(1, 25))


def create_table(**columns):
    """Return a table of 24 synthetic rows, with `columns` before a, d and V."""
    rng = np.random.default_rng(0)
    measured = {header: rng.uniform(100, 900, 24) for header in ("a (mm)", "d (mm)", "V (kN)")}
    return read_table(pd.DataFrame(columns | measured))


def list_names(variables):
    return [variable.name for variable in variables]


@pytest.mark.parametrize(
    ("header", "values", "reason"),
    [
        ("No.", SEQUENCE, "a serial number"),
        ("ID", SEQUENCE[::-1], "a serial number"),
        ("Test no", [1, 2, 3] * 8, "a serial number"),
        ("Unnamed: 0", SEQUENCE, "a serial number"),
        ("Year", [1990 + n for n in SEQUENCE], "a year"),
        ("Specimen", [*SEQUENCE[:20], "B1", "B2", "B3", "B4"], "names"),
        ("Deflection", [1.5, 2.5] + [None] * 22, "Deflection (22 gaps)"),
        ("b", [200] * 20 + [None] * 4, "the same in every test"),
    ],
)
def test_metadata_column_is_excluded_with_a_note(header, values, reason):
    dataset = create_table(**{header: values}).tests("V")
    assert (list_names(dataset.inputs), len(dataset)) == (["a", "d"], 24)
    assert any(reason in note for note in dataset.notes)


@pytest.mark.parametrize(
    ("header", "values"),
    [
        ("T", [100 * n for n in SEQUENCE]),
        ("N", SEQUENCE),
        ("Storeys", SEQUENCE),
        ("density", [1950 + 3 * n for n in SEQUENCE]),
        ("No. of bars", [2, 3, 4] * 8),
        ("Plasticity index", SEQUENCE),
        ("ID (mm)", SEQUENCE),
        ("ID", [50, 75, 100] * 8),
        ("T_ref", [20, 25] * 12),
        ("Age (year)", SEQUENCE),
    ],
)
def test_measurement_is_not_classified_as_metadata(header, values):
    dataset = create_table(**{header: values}).tests("V")
    assert (dataset.inputs[0].header, dataset.groups) == (header, None)


def test_serial_number_is_an_input_when_named():
    assert list_names(create_table(No=SEQUENCE).tests("V", inputs="No, d (mm)").inputs) == ["No", "d"]


@pytest.mark.parametrize(
    ("header", "values"),
    [("Ref.", [3, 7, 12]), ("Author(s)", ["Kani", "Min", "Moody"]), ("Origin", ["Kani 1967", "Li et al.", "Moe [4]"])],
)
def test_group_column_is_detected_unless_disabled(header, values):
    table = create_table(**{header: np.repeat(values, 8)})
    assert table.tests("V").groups.tolist() == np.repeat(values, 8).astype(str).tolist()
    assert table.tests("V", group="none").groups is None
    assert list_names(table.tests("V", group="none").inputs) == ["a", "d"]


def test_a_chosen_group_is_not_also_an_input():
    dataset = create_table(batch=[1, 2, 3] * 8).tests("V", group="batch")
    assert (list_names(dataset.inputs), dataset.groups[:3].tolist()) == (["a", "d"], ["1", "2", "3"])


def test_none_and_na_are_categories():
    dataset = create_table(fibre=["None", "NA", "steel"] * 8).tests("V")
    assert dataset.categories["fibre"].tolist() == ["None", "NA", "steel"] * 8


def test_default_inputs_keep_half_of_the_rows_where_nothing_predicts_the_target():
    dataset = create_table(p=[None] * 10 + SEQUENCE[:14], q=SEQUENCE[:16] + [None] * 8).tests("V")
    assert (list_names(dataset.inputs), dataset.row_numbers.tolist()) == (["q", "a", "d"], SEQUENCE[:16])
    assert any(note.startswith("Left out 8 rows (17-24): no value of q") for note in dataset.notes)


@pytest.mark.parametrize("inputs", ["Width, b (mm),d", "Width, b, d (mm)", ["Width, b (mm)", "d"]])
def test_header_with_a_comma_names_an_input(inputs):
    assert list_names(create_table(**{"Width, b (mm)": SEQUENCE}).tests("V", inputs=inputs).inputs) == ["b", "d"]


def test_initials_in_a_saved_study_still_name_a_column():
    assert create_table(**{"Mean Crack Width wm (mm)": SEQUENCE}).get_column("MCWW").name == "wm"


def test_where_selects_by_number_and_by_category():
    table = create_table(n=SEQUENCE, shape=["round", "square"] * 12)
    dataset = table.tests("V", where='n > 2 and shape == "round"')
    assert dataset.row_numbers.tolist() == SEQUENCE[2::2]
    with pytest.raises(InputError, match='no test has "Round"'):
        table.tests("V", where='shape != "Round"')


def test_a_defined_input_keeps_its_formula_and_its_sources():
    table = create_table()
    dataset = table.tests("V", inputs=["s"], define=["r = a/`d (mm)`", "s [-] = 2*r", "unused = a + 1"])
    a, d = table.get_column("a").values, table.get_column("d").values
    np.testing.assert_array_equal(dataset.X["s [-]"], 2 * (a / d))
    assert [(term.variable.name, to_text(term.expression)) for term in dataset.terms] == [("r", "a/d"), ("s", "2*r")]
    assert {v.name: dataset.values[v].tolist() for v in dataset.source_variables} == {"a": a.tolist(), "d": d.tolist()}


def test_definition_matches_quoted_levels_of_a_numeric_column():
    dataset = create_table(code=[1, 2] * 12).tests("V", define=['k = lookup(code, "1": 5, "2": 7)'])
    assert dataset.X["k"].tolist() == [5, 7] * 12


def test_the_target_cannot_leak_through_a_definition():
    table = create_table()
    assert list_names(table.tests("V", define=["v = V/d"]).inputs) == ["a", "d"]
    assert list_names(table.tests("v", inputs="a,d", define=["v = V/d"]).inputs) == ["a", "d"]
    with pytest.raises(InputError, match="circular"):
        table.tests("V", inputs="v", define=["v = V/d"])
    with pytest.raises(InputError, match="Name the inputs"):
        table.tests("v", define=["v = V/d"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "v"}, 'no column "v". Did you mean "V"?'),
        ({"target": "b", "inputs": "d"}, "is 200 in every test"),
        ({"target": "name"}, 'holds text, such as "B1"'),
        ({"target": "V", "where": "n < 10"}, "9 usable tests, and at least 10"),
        ({"target": "V", "inputs": "d,V"}, "is the target"),
        ({"target": "V", "inputs": "b"}, "has no inputs"),
        ({"target": "V", "inputs": "e"}, 'row 24: column "e" is infinite'),
        ({"target": "V", "inputs": "r", "define": "r = 1/(n - 3)"}, "no finite value in row 3"),
        ({"target": "V", "define": "d = a/2"}, 'already has a column "d"'),
        ({"target": "V", "inputs": "d", "group": "b"}, "only one study"),
    ],
)
def test_invalid_dataset_options_are_rejected_with_their_cause(options, message):
    table = create_table(n=SEQUENCE, b=[200] * 24, e=[*SEQUENCE[1:], np.inf], name=[f"B{n}" for n in SEQUENCE])
    with pytest.raises(InputError) as error:
        table.tests(**options)
    assert message in str(error.value)


def test_invalid_cell_is_reported_only_if_its_column_is_used(beams, write_workbook):
    beams[4][2] = "35-40"
    table = read_table(write_workbook(beams))
    with pytest.raises(InputError) as error:
        table.tests("V")
    assert str(error.value) == (
        'beams.xlsx, sheet "Tests", cell C5: "35-40" in column "f\'c (Mpa)" is not a number.\n'
        "Correct the cell, or leave it empty to skip that test."
    )
    assert len(table.tests("V", inputs="d")) == 12


def test_cell_in_another_unit_is_rejected(beams, write_csv):
    beams[2][1] = "0.9 m"
    with pytest.raises(InputError, match=r'row 3: "0\.9 m"'):
        read_table(write_csv(beams)).tests("V")


@pytest.mark.parametrize(
    "options",
    [ReadOptions("Tests", 0, units=("d=mm",)), DatasetOptions("V", ("a", "d"), where="a > 1", define=("r = a/d",))],
)
def test_options_round_trip_through_toml(options):
    assert type(options).from_toml(tomllib.loads(tomli_w.dumps(options.to_toml()))) == options


@pytest.mark.parametrize("settings", [{"sheets": "A"}, {"header_row": "2"}, {"units": [1]}, {"decimal": ";"}])
def test_invalid_read_option_is_rejected(settings):
    with pytest.raises(InputError):
        ReadOptions.from_toml(settings)
