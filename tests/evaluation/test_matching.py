import re
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import eqgen
from eqgen import Equation, InputError
from eqgen.cli import app
from eqgen.cli.spelling import format_flag
from eqgen.core.options import option_formatter
from eqgen.data import DatasetOptions
from eqgen.data.namespace import ColumnNamespace
from eqgen.evaluation.matching.columns import check_units, match_columns
from eqgen.expressions import Bound, Symbol, Variable
from eqgen.symbolic.settings import Steering
from eqgen.workflows.fit.references import expand_references

SHEAR, FRP, FIRE, TUBE = "shear-en1992", "frp-shear-aci440-1r", "fire-asce-1992", "cfst-squash-load"
ROWS = "300,400,30,1.5,120\n250,500,40,1.2,130\n200,300,35,2.0,80\n"
CONFLICTING_HEADERS = 'b_w [mm],"Bar diameter, d (mm)","Cube strength, fc (MPa)",rho_l [%],V [kN]\n'


def match_header(equation, symbol, header):
    """Return the header that is matched to `symbol`, in a table that has only this column."""
    namespace = ColumnNamespace(eqgen.read_table(pd.DataFrame({header: [1.5, 2.5, 4.0]})), ())
    provided = [variable.name for variable in equation.inputs if variable.name != symbol]
    return match_columns(namespace, equation, "it", provided)[symbol].variable.header


def parse_in_table(formula, *headers):
    table = eqgen.read_table(pd.DataFrame({header: [1.5, 2.5, 4.0] for header in headers}))
    return Equation.parse(formula, [column.variable for column in table.columns])


@pytest.fixture
def write_table(tmp_path):
    def write_text(text):
        (tmp_path / "beams.csv").write_text(text, encoding="utf-8")
        return tmp_path / "beams.csv"

    return write_text


@pytest.mark.parametrize(
    ("reference", "symbol", "header"),
    [
        (SHEAR, "d", "d(mm)"),
        (SHEAR, "d", "Effective depth, d (mm)"),
        (SHEAR, "d", "d (effective depth) [mm]"),
        (SHEAR, "d", "Eff. depth of the beam section, d (in)"),
        (SHEAR, "d", "Depth in mm, d"),
        (SHEAR, "d", "有效高度 d (mm)"),
        (SHEAR, "b_w", "Web width b_w"),
        (SHEAR, "b_w", "Beam width, bw (mm)"),
        (SHEAR, "f_c", "Concrete compressive strength f'c"),
        (SHEAR, "f_c", "Mean 28-day cylinder strength, fc (N/mm2)"),
        (SHEAR, "rho_l", "Longitudinal reinforcement ratio, ρl (%)"),
        (SHEAR, "rho_l", "Tensile steel percentage, rho_l"),
        (SHEAR, "a_d", "Shear span-to-depth ratio, a/d"),
        (FRP, "E_f", "Young's modulus of the GFRP bars, Ef (GPa)"),
        (FRP, "rho_f", "ρf/配筋率"),
        (FIRE, "f_c", "Compressive strength at 20 °C, fc (MPa)"),
        (FIRE, "T", "Temperature, T (deg C)"),
        (TUBE, "D", "Outside diameter of the tube, D (mm)"),
        (TUBE, "f_y", "Yield stress, fy (MPa)"),
        (TUBE, "L", "Column length, L (mm)"),
        (TUBE, "L", "Total length, L (mm)"),
        (SHEAR, "b_w", "Smallest web width, bw (mm)"),
        (SHEAR, "f_c", "Concrete strength at time of testing, fc (MPa)"),
        ("punching-en1992", "c", "Column size, c (mm)"),
        ("pipe-blasius-darcy", "Re", "Reynolds number, Re"),
    ],
)
def test_header_that_agrees_with_the_meaning_is_matched(reference, symbol, header):
    assert match_header(eqgen.reference(reference).equation, symbol, header) == header


@pytest.mark.parametrize(
    ("reference", "symbol", "header"),
    [
        (SHEAR, "d", "Bar diameter, d (mm)"),
        (SHEAR, "d", "Overall depth, d"),
        (SHEAR, "d", "Beam depth, d (mm)"),
        (SHEAR, "d", "Section depth, d (mm)"),
        (SHEAR, "d", "Main bar, d [mm]"),
        (SHEAR, "d", "Stabdurchmesser, d (mm)"),
        (SHEAR, "d", "直径 d (mm)"),
        (SHEAR, "b_w", "Flange width, bw (mm)"),
        (SHEAR, "f_c", "Cube strength, fc (MPa)"),
        (SHEAR, "f_c", "fc (MPa, cube)"),
        (SHEAR, "f_c", "Tensile strength f'c"),
        (SHEAR, "f_c", "Characteristic strength, fc (MPa)"),
        (SHEAR, "f_c", "7-day cylinder strength, fc (MPa)"),
        (SHEAR, "rho_l", "Transverse reinforcement ratio, ρl (%)"),
        (SHEAR, "rho_l", "Compression reinforcement ratio, ρl (%)"),
        (SHEAR, "a_d", "Aggregate diameter, a_d (mm)"),
        (SHEAR, "a_d", "Depth to shear span ratio, a_d"),
        (FRP, "rho_f", "Steel reinforcement ratio, ρf (%)"),
        (FIRE, "f_c", "Strength at temperature, fc (MPa)"),
        (FIRE, "T", "Room temperature, T (°C)"),
        ("frp-bond-chen-teng", "L_f", "Specimen length, L_f (mm)"),
        (TUBE, "D", "Inner diameter, D (mm)"),
        ("punching-en1992", "c", "Column diameter, c (mm)"),
        ("column-aci318-19", "f_cc", "Slab concrete strength, fcc (MPa)"),
    ],
)
def test_conflicting_header_is_rejected(reference, symbol, header):
    with pytest.raises(InputError, match=rf'{symbol} means "[^"]+", but its column is "{re.escape(header)}"'):
        match_header(eqgen.reference(reference).equation, symbol, header)


def test_every_reference_accepts_its_own_meanings_as_headers():
    for reference in eqgen.references():
        inputs = reference.equation.inputs
        headers = [f"{variable.description}, {variable.name} [{variable.unit}]" for variable in inputs]
        namespace = ColumnNamespace(eqgen.read_table(pd.DataFrame({header: [1.5, 2.5, 4.0] for header in headers})), ())
        columns = match_columns(namespace, reference.equation, reference.name)
        assert [column.variable.header for column in columns.values()] == headers


@pytest.mark.parametrize(
    ("upper_row", "rejected_heading"),
    [
        ("Web width,Effective depth,Concrete strength,Reinforcement ratio,Shear", None),
        ("Web width,Effective depth,,Reinforcement ratio,Shear", None),
        ("Beam geometry,,Concrete,Reinforcement,Result", None),
        ("Web width,Bar diameter,Concrete strength,Reinforcement ratio,Shear", "Bar diameter"),
        ("Geometry,,Concrete,Stirrups,Result", "Stirrups"),
        ("Flange,,Materials,,Result", "Flange"),
    ],
)
def test_description_rows_and_group_headings_are_compared(write_table, upper_row, rejected_heading):
    path = write_table(f"{upper_row}\nb_w,d,f_c,rho_l,V\nmm,mm,MPa,%,kN\n{ROWS}")
    if rejected_heading:
        with pytest.raises(InputError, match=f'its column is "{rejected_heading} / '):
            eqgen.predict(SHEAR, path)
    else:
        assert eqgen.predict(SHEAR, path).columns["d"].tolist() == [400, 500, 300]


@pytest.mark.parametrize(("label", "expected_depth"), [("same quantity", 16), ("another column", 400)])
def test_printed_options_resolve_the_conflict(write_table, label, expected_depth):
    path = write_table(
        'b_w [mm],"Bar diameter, d (mm)",fc [MPa],"Link ratio, rho_l (%)",Effective depth (mm),'
        "Tension reinforcement ratio (%)\n300,16,30,0.2,400,1.5\n250,20,40,0.3,500,1.2\n"
    )
    with option_formatter.set(format_flag), pytest.raises(InputError) as error:
        eqgen.predict(SHEAR, path)
    options = shlex.split(" ".join(re.findall(f"{label}: (.*)", str(error.value))))
    prediction = eqgen.predict(SHEAR, eqgen.read_table(path, rename=options[1::2]))
    assert set(options[::2]) == {"--rename"}
    assert prediction.columns["d"][0] == expected_depth


def test_description_row_below_the_symbols_of_a_file_of_cases_is_compared(write_table):
    path = write_table("Name,b_w (mm),d (mm),f_c (MPa)\nSpecimen,Web width,Bar diameter,Cube strength\nA,300,20,30\n")
    with pytest.raises(InputError, match="Bar diameter"):
        eqgen.predict("shear-aci318-14", path)


@pytest.mark.parametrize(("label", "expected_depth"), [("first", 550), ("second", 500)])
def test_two_columns_with_one_symbol_are_rejected_until_one_is_chosen(write_table, label, expected_depth):
    path = write_table('b_w (mm),d (mm),f_c (MPa),"Effective depth, d (mm)"\n300,550,30,500\n310,560,35,510\n')
    with option_formatter.set(format_flag), pytest.raises(InputError, match="two columns for d") as error:
        eqgen.predict("shear-aci318-14", path)
    options = shlex.split(re.search(f"{label} with ([^,.]*)", str(error.value))[1])
    assert (
        eqgen.predict("shear-aci318-14", eqgen.read_table(path, rename=options[1::2])).columns["d"][0] == expected_depth
    )


def test_ratio_whose_units_do_not_cancel_is_rejected(write_table):
    path = write_table("b_w (cm),d (mm),f_c (MPa),As (mm2)\n30,400,30,230\n")
    with pytest.raises(InputError, match="does not state the unit"):
        eqgen.predict(SHEAR, path, define=["rho_l = As/(b_w*d)"])


@pytest.mark.parametrize(("meaning", "header"), [("Bolt hole diameter", "Bolt diameter"), ("Shear span", "Span")])
def test_part_of_a_meaning_can_be_another_quantity(meaning, header):
    with pytest.raises(InputError, match="do not agree"):
        match_header(parse_in_table("V = 2*x", f"{meaning}, x (mm)"), "x", f"{header}, x (mm)")


def test_defined_column_takes_precedence_and_every_match_is_noted(write_table):
    table = eqgen.read_table(write_table(CONFLICTING_HEADERS + ROWS), rename=["d=d"])
    notes = eqgen.check(table, "V", [SHEAR], define=["f_c [MPa] = 0.8*fc"]).evaluation.notes
    assert [note for note in notes if note.startswith("Inputs of")] == [
        'Inputs of shear-en1992: d (effective depth) from "Bar diameter, d (mm)"; b_w (width of the web) from '
        '"b_w [mm]"; rho_l (ratio of the tension reinforcement) from "rho_l [%]"; f_c (cylinder strength of the '
        'concrete) from "f_c [MPa] = 0.8*fc".'
    ]


def test_start_equation_notes_its_matches(write_table):
    notes = []
    namespace = ColumnNamespace(eqgen.read_table(write_table(CONFLICTING_HEADERS + ROWS), rename=["d=d", "fc=fc"]), ())
    expand_references(namespace, DatasetOptions("V"), Steering(start=SHEAR), notes)
    assert 'd (effective depth) from "Bar diameter, d (mm)"' in notes[0]


@pytest.mark.parametrize(
    "command",
    [
        "check beams.csv --target V --equation shear-en1992",
        "calibrate beams.csv --target V --equation shear-en1992",
        "predict shear-en1992 beams.csv",
        "fit beams.csv --target V --start shear-en1992",
        "fit beams.csv --target V --compare shear-en1992",
        "sweep shear-en1992 beams.csv",
        "export shear-en1992 --to excel --data beams.csv",
    ],
)
def test_every_command_rejects_conflicting_headers(write_table, monkeypatch, command):
    rows = "".join(f"{200 + n},{10 + n},{30 + n},1.{n},{100 + n}\n" for n in range(12))
    monkeypatch.chdir(write_table(CONFLICTING_HEADERS + rows).parent)
    with pytest.raises(InputError, match=r"(?s)Bar diameter.*Cube strength"):
        CliRunner().invoke(app, command.split(), catch_exceptions=False)


def test_describe_does_not_change_which_columns_an_export_accepts(write_table, monkeypatch):
    monkeypatch.chdir(write_table(f'b_w [mm],"Effective depth, d (mm)",fc [MPa],rho_l [%],V [kN]\n{ROWS}').parent)
    command = "export shear-en1992 --to excel --data beams.csv --describe d=Nutzhöhe"
    output = CliRunner().invoke(app, command.split(), catch_exceptions=False).output
    assert 'd (effective depth) from "Effective depth, d (mm)"' in " ".join(output.split())


def test_user_reference_is_compared_by_the_subject_of_its_meaning(tmp_path):
    path = tmp_path / "ours.toml"
    path.write_text(
        'formula = "V = 0.1*d"\n[symbols]\n"V [kN]" = "shear"\n"d [mm]" = "effective depth: overall depth less cover"',
        encoding="utf-8",
    )
    equation = eqgen.reference(path).equation
    assert match_header(equation, "d", "Effective slab depth, d (mm)")
    with pytest.raises(InputError, match="Overall depth"):
        match_header(equation, "d", "Overall depth, d (mm)")


@pytest.mark.parametrize(
    "transform",
    [
        lambda equation: equation,
        lambda equation: equation.in_units({"mm": "in"}),
        lambda equation: eqgen.annotated(equation, descriptions={"d": "distance to the tendon"}),
    ],
    ids=["saved", "converted", "described"],
)
def test_saved_equation_matches_its_own_header_and_rejects_another(transform):
    header = "Lever arm (at midspan), d (mm)"
    equation = transform(parse_in_table("V = 0.1*d", header, "V [kN]"))
    assert match_header(equation, "d", header) == header
    assert match_header(equation, "d", "d [in]") == "d [in]"
    with pytest.raises(InputError, match="Bar diameter"):
        match_header(equation, "d", "Bar diameter, d (mm)")


def test_converted_equation_matches_its_own_table_under_a_group_heading(write_table):
    table = eqgen.read_table(
        write_table('Materials,Flange,\nf [MPa],"Mean width, b (mm)",V [kN]\n30,400,120\n40,500,130')
    )
    equation = Equation.parse("V = 0.1*b", [column.variable for column in table.columns]).in_units({"mm": "m"})
    assert len(table.header_rows) == 2
    assert eqgen.predict(equation, table).columns["b"].tolist() == [0.4, 0.5]


def test_saved_equation_without_a_meaning_matches_by_symbol():
    assert match_header(parse_in_table("V = 0.1*fc", "f'c (MPa)"), "fc", "Cylinder strength, fc (MPa)")


def test_typed_formula_is_never_rejected(write_table):
    prediction = eqgen.predict("d*fc", write_table(CONFLICTING_HEADERS + ROWS))
    assert prediction.columns["d"].tolist() == [400, 500, 300]
    assert not [note for note in prediction.notes if note.startswith("Inputs of")]


def is_unit_inferred(variable, limits, frame, define=()):
    equation = Equation.parse("y = 2*x", [variable])
    equation = replace(equation, validity=(Bound(Symbol("x"), *limits),) if limits else ())
    namespace = ColumnNamespace(eqgen.read_table(pd.DataFrame(frame)), define)
    try:
        check_units(namespace, equation, {"x": namespace.get_column("x")}, "it")
    except InputError:
        return False
    return True


@pytest.mark.parametrize(
    ("unit", "meaning", "limits", "span", "expected"),
    [
        ("mm", "", (100, 900), (150, 800), True),
        ("mm", "", (100, 900), (400, 1500), True),  # Some cases are outside the range.
        ("mm", "", (100, 900), (20, 130), False),  # cm
        ("mm", "", (40, 1000), (40, 150), False),  # mm or cm
        ("mm", "", (10, 1000), (10, 1000), True),  # the fitted tests
        ("MPa", "", (12, 90), (20, 60), True),
        ("MPa", "", (0, 58), (3, 8), False),  # ksi
        ("°C", "", (20, 1200), (300, 1100), False),  # °F or K
        ("-", "", (0, 0.1), (0.005, 0.03), True),
        ("-", "", (0, 0.1), (0.05, 0.3), False),  # %
        ("-", "", None, (0.5, 3), False),
        ("-", "", (0, np.inf), (0.5, 3), False),
        ("-", "shear span over effective depth", None, (0.5, 3), True),
    ],
)
def test_unit_is_inferred_only_if_no_other_is_plausible(unit, meaning, limits, span, expected):
    variable = Variable("x", unit, description=meaning)
    assert is_unit_inferred(variable, limits, {"x": np.linspace(*span, 20)}) == expected


@pytest.mark.parametrize(
    ("unit", "formula", "expected"),
    [
        ("mm", "h - 40", True),
        ("mm", "sqrt(b*h)", True),
        ("mm", "h/10", False),
        ("mm", "b*h", False),
        ("mm", "h - cover", False),
        ("-", "h/b", True),
        ("-", "100*h/b", False),
        ("-", "area/(b*h)", False),
    ],
)
def test_definition_gives_the_unit_only_if_it_cannot_convert(unit, formula, expected):
    frame = {"h [mm]": [400, 500, 650], "b [mm]": [200, 300, 250], "cover": [2, 3, 5], "area [cm^2]": [9, 12, 20]}
    assert is_unit_inferred(Variable("x", unit), None, frame, [f"x = {formula}"]) == expected
