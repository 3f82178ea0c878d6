import json

from typer.testing import CliRunner

from eqgen.cli import app

BEAMS = "Shear tests\nNo.;ρ (%);f'c (Mpa);Note\x1b[2J\n1;1,5;30;a\n2;0,8;35-40;b\n3;;45;c\n"


def run_inspect(tmp_path, *options, charset="utf-8"):
    (tmp_path / "beams.csv").write_text(BEAMS, encoding="utf-8")
    result = CliRunner(charset=charset).invoke(app, ["inspect", str(tmp_path / "beams.csv"), *options])
    assert result.exit_code == 0, result.exception
    return result.stdout


def test_json_has_each_columns_symbol_unit_role_range_and_missing_count(tmp_path):
    summary = json.loads(run_inspect(tmp_path, "--json", "--rename", "ρ=rho_l"))
    assert (summary["rows"], summary["header_rows"]) == (3, [2])
    assert [message["text"] for message in summary["messages"]] == summary["notes"]
    assert "data.decimal_comma" in [message["code"] for message in summary["messages"]]
    assert summary["columns"][1] == {
        "header": "ρ (%)",
        "symbol": "rho_l",
        "unit": "%",
        "kind": "number",
        "role": "input",
        "min": 0.8,
        "max": 1.5,
        "levels": None,
        "missing": 1,
    }


def test_text_has_notes_and_no_control_characters_on_a_windows_console(tmp_path):
    text = run_inspect(tmp_path, charset="cp1252")
    for expected in ("3 tests in rows 3 to 5", "serial number", "decimal comma", 'row 4: "35-40"'):
        assert expected in text
    assert "\x1b" not in text
