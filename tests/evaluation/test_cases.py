"""`predict` returns every case, with its cells as they were typed."""

import csv
import datetime
import io

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from typer.testing import CliRunner

import eqgen
from eqgen import InputError
from eqgen.cli import app
from eqgen.data.ledger.apply import apply_ledger
from eqgen.data.ledger.entries import Ledger
from eqgen.reporting.reports.predict import format_csv

AREA = "A = b*d"
BY_SHAPE = 'A = d*lookup(shape, "007": 2, "None": 3)'


@pytest.fixture
def write_cases(tmp_path):
    def write_text(text):
        path = tmp_path / "cases.csv"
        path.write_text(text, encoding="utf-8")
        return path

    return write_text


def parse_rows(text):
    return list(csv.reader(io.StringIO(text)))


def run_predict(*arguments):
    return CliRunner().invoke(app, ["predict", *map(str, arguments)], catch_exceptions=False).stdout_bytes.decode()


@pytest.mark.parametrize("open_source", [str, eqgen.read_table])
def test_cells_and_headers_are_preserved_verbatim(write_cases, open_source):
    text = (
        "member,b (MM ),d [mm],rho,serial,,remark\n"
        "1.10,30.0,1e3,1.5%,12345678901234567890,,\n"
        '007,"1,234.5",300 mm,n.a.,-999,, two  spaces\n'
        "Max,2,-999,2%,3,,\n"
    )
    prediction = eqgen.predict(AREA, open_source(write_cases(text)))
    assert [row[:7] for row in parse_rows(format_csv(prediction))] == parse_rows(text)
    np.testing.assert_equal(prediction.values, [30_000, 370_350, np.nan])


def test_frame_has_numbers_for_quantities_and_text_for_labels(write_cases):
    path = write_cases("member,b,d,span [m],floor\n1.10,2.0,n.a.,4.50,1\n007,1e3,35-40,5,2\n8,1,3,6,3\n")
    frame = eqgen.predict(AREA, path).frame()
    assert frame[["member", "b", "span [m]", "floor"]].to_dict("list") == {
        "member": ["1.10", "007", "8"],
        "b": [2, 1000, 1],
        "span [m]": [4.5, 5, 6],
        "floor": [1, 2, 3],
    }
    assert frame["d"].tolist()[1:] == ["35-40", 3]


@pytest.mark.parametrize("open_source", [pd.DataFrame, eqgen.read_table])
def test_dataframe_keeps_its_rows_and_dtypes(open_source):
    cases = pd.DataFrame(
        {"name": ["007", None, "Total"], "b": [1.0, None, 3], "d": [2.0, None, 4], 7: pd.to_datetime([None] * 3)},
        index=["x", "y", "z"],
    )
    frame = eqgen.predict(AREA, open_source(cases)).frame()
    pd.testing.assert_frame_equal(frame.iloc[:, :4], cases)
    np.testing.assert_equal(frame["A predicted"].to_numpy(), [2, np.nan, 12])


def test_workbook_cells_are_preserved_as_displayed(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "cases.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["member", "b", "d [%]", "cast", "mark"])
        sheet.write_row(1, 0, ["1.10", 300])
        for column, value, pattern in [(2, 0.015, "0.0%"), (3, datetime.date(2024, 3, 1), "d/m/yy"), (4, 7, "000")]:
            sheet.write(1, column, value, book.add_format({"num_format": pattern}))
    assert run_predict(AREA, path).splitlines()[1] == "1.10,300,1.5%,2024-03-01,007,450.0,False,"
    assert run_predict(AREA, path, "--decimal", ",").splitlines()[1] == "1.10;300;1,5%;2024-03-01;007;450,0;False;"
    assert eqgen.predict(AREA, path).frame().iloc[0, :5].tolist() == ["1.10", 300, 1.5, "2024-03-01", "007"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("Max,2,3", [6]),
        ("A,,", [np.nan]),
        ("A,35-40,tbd", [np.nan]),
        ("A,N/A,N/A\nB,2,3", [np.nan, 6]),
        ("first,see drawing,ask\nB,2,3", [np.nan, 6]),
        ("A,2,3\nB,see drawing,ask\nC\nTotal,4,5\n\nD", [6, np.nan, np.nan, 20, np.nan]),
        ("A,2,3,5\nB,2,inf\nC,2,3", [np.nan, np.nan, 6]),
        ("A,2,3\nname,b [m],d [m]\nB,2,3", [6, np.nan, np.nan]),
        ("".join(f"B{n},1,{n}\n" for n in range(1, 12)) + "sum of all,1,66", [*range(1, 12), 66]),
    ],
)
def test_invalid_case_flags_only_its_own_row(write_cases, body, expected):
    prediction = eqgen.predict(AREA, write_cases(f"Level 2\n\nname,b [mm],d [mm]\n{body}\n"))
    np.testing.assert_equal(prediction.values, expected)
    assert [bool(flag) for flag in prediction.list_flags()] == np.isnan(expected).tolist()


def test_unit_row_is_part_of_the_header(write_cases, fitted):
    prediction = eqgen.predict(fitted, write_cases("name,d,f_c\n,m,MPa\nA,0.2,25\n"))
    assert prediction.values == pytest.approx([100])
    rows = parse_rows(format_csv(prediction))
    assert [row[:3] for row in rows] == [["name", "d", "f_c"], ["", "m", "MPa"], ["A", "0.2", "25"]]


@pytest.mark.parametrize(("formula", "define"), [(BY_SHAPE, []), ("y = 1*A", [BY_SHAPE])])
def test_unknown_level_flags_only_its_own_row(write_cases, formula, define):
    prediction = eqgen.predict(formula, write_cases("shape,d\n007,1\nNone,1\n8,1\n007,x\n"), define=define)
    np.testing.assert_equal(prediction.values, [2, 3, np.nan, np.nan])
    assert prediction.list_flags()[2:] == ['shape is "8", not "007" or "None"', 'd is "x", not a number']


@pytest.mark.parametrize(("values", "message"), [("shape=8 d=1", "no constant"), ("shape=007 d=35-40", "not a number")])
def test_invalid_command_line_value_raises(values, message):
    with pytest.raises(InputError, match=message):
        run_predict(BY_SHAPE, *values.split())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name;b;d\n1.100;-1,5;3", "1.100;-1,5;3;-4,5;False;"),
        ("name;b;d\n1.10;1;3", "1.10;1;3;3,0;False;"),
        ("name;b;d\n=A1;1.5;3", "'=A1;1.5;3;4.5;False;"),
        ("name\tb\td\nA\t1,5\t3", "A\t1,5\t3\t4,5\tFalse\t"),
        ("name\tb\td\nA\t1\t3", "A\t1\t3\t3.0\tFalse\t"),
        ("name b d\nA 1 3", 'A 1 3 3.0 False ""'),
    ],
)
def test_output_uses_the_input_dialect(write_cases, tmp_path, text, expected):
    printed = run_predict(AREA, path := write_cases(text))
    run_predict(AREA, path, "--out", tmp_path / "out.csv")
    assert printed.splitlines()[1] == expected
    assert (tmp_path / "out.csv").read_bytes().decode() == printed


def test_table_is_not_read_again_from_its_file(write_cases):
    table = eqgen.read_table(write_cases("b,d\n2,3\n"))
    write_cases("b,d\n2,4\n")
    assert eqgen.predict(AREA, table).values.tolist() == [6]


def test_ledger_exclusions_and_corrections_are_applied(write_cases):
    table = eqgen.read_table(write_cases("name,b,d\n007,1.0,2\n008,1.0,3\n009,1.0,4\n"))
    ledger = Ledger.from_toml(
        {
            "exclude": [{"rows": [3], "reason": "repeat"}],
            "correct": [{"rows": [4], "column": "d", "old": 4, "new": 4.5, "reason": "misprint"}],
        }
    )
    rows = parse_rows(format_csv(eqgen.predict(AREA, apply_ledger(table, ledger, None))))
    assert [row[:4] for row in rows[1:]] == [["007", "1.0", "2", "2.0"], ["009", "1.0", "4.5", "4.5"]]
