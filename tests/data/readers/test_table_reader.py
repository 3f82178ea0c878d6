"""One table, saved in many ways, gives the same dataset or an error that names the ambiguity."""

import io
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest

from eqgen.core.errors import InputError
from eqgen.data import ReadOptions, read_table
from eqgen.data.readers import grid


def assert_matches_beams(table, beams, has_groups=True):
    dataset = table.tests("V")
    assert [(v.name, v.unit) for v in (*dataset.inputs, dataset.target)] == [("d", "mm"), ("fc", "MPa"), ("V", "kN")]
    assert np.column_stack([dataset.X, dataset.y]).tolist() == [row[1:] for row in beams[1:]]
    assert not has_groups or dataset.groups.tolist() == [row[0] for row in beams[1:]]


def format_numbers(rows, formatter):
    return [[cell if isinstance(cell, str) else formatter(cell) for cell in row] for row in rows]


def sum_columns(rows):
    return [sum(column) for column in list(zip(*rows[1:], strict=True))[1:]]


LAYOUTS = {
    "header and rows only": lambda r: r,
    "titles": lambda r: [["Shear tests, 2019"], ["Compiled by:", "The laboratory"], ["Tests:", 12], [], *r],
    "title just above": lambda r: [["Shear tests"], *r],
    "row of units": lambda r: [["Source", "d", "f'c", "V"], ["", "mm", "(MPa)", "[kN]"], *r[1:]],
    "groups above": lambda r: [["", "Properties", "", "Result"], *r],
    "descriptions above": lambda r: [["Study name", "Effective depth", "Cylinder strength", "Peak load"], *r],
    "descriptions below": lambda r: [r[0], ["Study name", "Effective depth", "Cylinder strength", "Peak load"], *r[1:]],
    "one-word descriptions": lambda r: [r[0], ["publication", "measured", "cylinders", "maximum"], *r[1:]],
    "numbered columns": lambda r: [r[0], ["(1)", "(2)", "(3)", "(4)"], *r[1:]],
    "margins and gaps": lambda r: [[], *(["", *row[:2], "", *row[2:]] for row in r)],
    "empty rows": lambda r: [r[0], [], *r[1:5], [], [], *r[5:], []],
    "repeated headers": lambda r: [*r[:5], r[0], *r[5:9], [], r[0], *r[9:]],
    "section headings": lambda r: [r[0], ["Slender beams"], *r[1:7], ["Deep beams"], *r[7:]],
    "total": lambda r: [*r, ["Total", *sum_columns(r)]],
    "total without a label": lambda r: [*r, ["", *sum_columns(r)]],
    "statistics": lambda r: [*r, [], ["Mean", 965, 38, 808], ["Std. dev.", 469, 12, 700], ["Max", 1680, 56, 2149]],
    "subtotal": lambda r: [*r[:5], ["Average", *(total / 4 for total in sum_columns(r[:5]))], *r[5:]],
    "footnotes": lambda r: [*r, [], ["Tests:", 12], ["", "* estimated from cubes"]],
    "side table": lambda r: [[*r[0], "", "d (mm)"], [*r[1], "least", 250], [*r[2], "most", 1680], *r[3:]],
    "table below": lambda r: [*r, [], ["Bar", "size", "area", "grade"], ["A", 10, 79, 500], ["B", 12, 113, 500]],
    "study on first row": lambda r: [r[0], *([row[0] * (i % 4 == 0), *row[1:]] for i, row in enumerate(r[1:]))],
    "units in cells": lambda r: [["Source", "d", *r[0][2:]], *([a, f"{d} mm", b, c] for a, d, b, c in r[1:])],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_dataset(layout, beams, write_csv, write_workbook):
    rows = LAYOUTS[layout](beams)
    assert_matches_beams(read_table(write_csv(rows)), beams)
    assert_matches_beams(read_table(write_workbook(rows)), beams)


def test_dropped_rows_are_reported_with_file_row_numbers(beams, write_csv):
    table = read_table(write_csv([["Shear tests"], [], *beams[:5], beams[0], *beams[5:], ["Total", 1, 2, 3]]))
    assert table.header_rows == (3,)
    assert table.row_numbers.tolist() == [4, 5, 6, 7, *range(9, 17)]
    assert [note.split(":")[0].split(";")[0] for note in table.notes] == [
        "Skipped row 1 above the headers",
        "Left out row 8",
        "Left out row 17",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|"])
def test_encodings_and_delimiters_need_no_options(encoding, delimiter, beams, write_csv):
    assert_matches_beams(read_table(write_csv(beams, delimiter, encoding)), beams)


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
@pytest.mark.parametrize("marks", [",.", ".,", " ,", "\u00a0,", "'."])
def test_thousands_separators_and_decimal_commas(marks, delimiter, beams, write_csv):
    rows = format_numbers(beams, lambda number: f"{number:,}".translate(str.maketrans(",.", marks)))
    assert_matches_beams(read_table(write_csv(rows, delimiter)), beams)


@pytest.mark.parametrize("decimal", [".", ","])
def test_columns_aligned_by_spaces(decimal, beams, tmp_path):
    rows = format_numbers(beams, lambda number: str(number).replace(".", decimal))
    lines = ["# Shear tests of 2019", *("".join(f"{cell:>12}" for cell in row[1:]) for row in rows)]
    (tmp_path / "beams.dat").write_text("\n".join(lines), encoding="utf-8")
    assert_matches_beams(read_table(tmp_path / "beams.dat"), beams, has_groups=False)


def test_dataframes_and_parquet(beams, tmp_path):
    frame = pd.DataFrame(beams[1:], columns=beams[0])
    frame.to_parquet(tmp_path / "beams.parquet")
    for source in (frame, frame.convert_dtypes(), frame.set_index("Source"), tmp_path / "beams.parquet"):
        assert_matches_beams(read_table(source), beams)


def test_polars_frame_is_read_with_its_nulls(beams):
    frame = pl.DataFrame([*beams[1:], [None, 300, None, 50.0]], schema=beams[0], orient="row")
    assert_matches_beams(read_table(frame), beams)


def test_opendocument_with_percent_and_merged_cells(tmp_path):
    def format_cell(kind, value, rows=1):
        content = f"<text:p>{value}</text:p>"
        number = "" if kind == "string" else f' office:value="{value}"'
        span = f'table:number-rows-spanned="{rows}"'
        return f'<table:table-cell {span} office:value-type="{kind}"{number}>{content}</table:table-cell>'

    rows = [
        format_cell("string", "d") + format_cell("string", "rho (%)"),
        format_cell("float", 300, rows=2) + format_cell("percentage", 0.015),
    ]
    rows.append("<table:covered-table-cell/>" + format_cell("percentage", 0.02))
    xmlns = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    tags = ["table:table-row", "table:table-row", 'table:table-row table:visibility="filter"']
    table = "".join(f"<{tag}>{row}</table:table-row>" for tag, row in zip(tags, rows, strict=True))
    with zipfile.ZipFile(tmp_path / "beams.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {xmlns}><office:body><office:spreadsheet><table:table table:name="Tests">'
            f"{table}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    table = read_table(tmp_path / "beams.ods")
    assert [column.values.tolist() for column in table.columns] == [[300, 300], [1.5, 2]]
    assert table.notes[0].code == "data.hidden_rows" and table.notes[0].values["rows"].tolist() == [3]


@pytest.mark.parametrize(
    ("header", "number_format", "unit", "value"),
    [
        ("rho (%)", "0.0%", "%", 1.5),
        ("rho %", "0%", "%", 1.5),
        ("rho", "0.0%", "-", 0.015),
        ("rho (%)", '0.000"%"', "%", 0.015),
    ],
)
def test_percent_cell_is_scaled_to_the_column_unit(header, number_format, unit, value, write_workbook):
    def show_as_percent(book, sheet):
        sheet.write(1, 1, 0.015, book.add_format({"num_format": number_format}))

    column = read_table(write_workbook([["d", header], [300]], show_as_percent)).get_column("rho")
    assert (column.variable.unit, column.values[0]) == (unit, value)


def test_percentages_unicode_minus_and_missing_values_are_parsed(write_csv):
    rows = [["rho (%)", "ratio", "e", "n"], ["1.5%", "1.5%", "−2.5", 1], ["2 %", "2%", "1.2×10^3", 2]]
    rows += [[gap, gap, gap, 3] for gap in ("-", "n.a.", "N/A", "", "#DIV/0!")]
    values = np.array([column.values for column in read_table(write_csv(rows)).columns[:3]])
    assert values[:, :2].tolist() == [[1.5, 2], [0.015, 0.02], [-2.5, 1200]]
    assert np.isnan(values[:, 2:]).all()


def test_missing_value_code_becomes_nan(beams, write_csv):
    beams[3][2] = -999
    table = read_table(write_csv(beams))
    assert np.isnan(table.get_column("fc").values[2])
    assert table.notes == ('Took -999 in "f\'c (Mpa)" for a missing value, in row 4.',)


@pytest.mark.parametrize(("text", "delimiter"), [("1,234", ";"), ("1,234", ","), ("1.234", ";"), ("1.234", "\t")])
def test_ambiguous_decimal_mark_is_rejected(text, delimiter, write_csv):
    path = write_csv([["d", "V"], [300, 950], [400, text]], delimiter)
    with pytest.raises(InputError, match=rf'row 3: "{text}" in column "V" could mean .*\n.*read_table\(decimal='):
        read_table(path)
    assert read_table(path, decimal=text[1]).get_column("V").values[1] == 1.234
    assert read_table(path, decimal=",."[text[1] == ","]).get_column("V").values[1] == 1234


def test_point_is_ambiguous_in_a_workbook_with_decimal_commas(write_workbook):
    with pytest.raises(InputError, match=r'cell A2: "1\.028"'):
        read_table(write_workbook([["d", "V"], ["1.028", "20,5"], ["1.400", "31,25"]]))


def test_merged_cells_cover_their_columns_and_rows(write_workbook):
    def merge_cells(book, sheet):
        sheet.merge_range("A1:B1", "Section (mm)")
        sheet.merge_range("C1:C2", "V (kN)")
        sheet.merge_range("A3:A4", 200)

    table = read_table(write_workbook([[], ["b", "d"], ["", 300, 50], ["", 400, 70]], merge_cells))
    assert [(c.name, c.variable.unit, *c.values) for c in table.columns] == [
        ("b", "mm", 200, 200),
        ("d", "mm", 300, 400),
        ("V", "kN", 50, 70),
    ]


def test_symbols_that_repeat_under_two_groups_take_the_groups_names(write_csv):
    table = read_table(write_csv([["Top", "", "Bottom", ""], ["A", "fy", "A", "fy"], [1, 500, 2, 400]]))
    assert [column.name for column in table.columns] == ["Top_A", "Top_fy", "Bottom_A", "Bottom_fy"]


def test_a_file_without_headers_keeps_its_first_row(beams, write_csv):
    path = write_csv([row[1:] for row in beams[1:]])
    assert [column.name for column in read_table(path).columns] == ["x1", "x2", "x3"]
    options = ReadOptions(rename=("x1=d", "x2=f'c", "x3=V"), units=("d=mm", "fc=MPa", "V=kN"))
    assert_matches_beams(read_table(path, **options.to_toml()), beams, has_groups=False)


def test_first_row_of_1_2_3_is_data(write_csv):
    assert len(read_table(write_csv([["a", "b", "c"], [1, 2, 3], [4, 6, 9]]))) == 2


def test_average_can_be_a_category(beams, write_csv):
    grades = ["Quality", *["good", "average", "poor"] * 3, "good", "poor", "average"]
    assert len(read_table(write_csv([[*row, grade] for row, grade in zip(beams, grades, strict=True)]))) == 12


def test_the_header_row_and_encoding_can_be_chosen(write_csv):
    path = write_csv([["强度", 7, 28], [1, 20, 31], [2, 25, 38]], encoding="gbk")
    table = read_table(path, header_row=1, encoding="gbk")
    assert ([column.variable.header for column in table.columns], len(table)) == (["强度", "7", "28"], 2)


@pytest.mark.parametrize("header_row", [None, 2])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_row_of_descriptions_does_not_replace_the_headers(header_row, delimiter, write_csv):
    headers = ["Column side (c) [mm]", "Strength [MPa]", "Failure load P (kN)"]
    descriptions = ['"desc":"square or round"', "cylinders", "as reported, V if shear governs"]
    rows = [["Slab tests"], headers, descriptions, [200, 31.5, 410], [250, 28.5, 505]]
    table = read_table(write_csv(rows, delimiter), header_row=header_row)
    assert [(c.name, c.variable.unit) for c in table.columns] == [("c", "mm"), ("Strength", "MPa"), ("P", "kN")]
    assert table.get_column("cylinders").values.tolist() == [31.5, 28.5]


def test_header_row_option_wins_over_a_row_of_symbols(write_csv):
    path = write_csv([["Depth", "Load"], ["d", "V"], ["mm", "kN"], [300, 50], [400, 70]])
    for header_row, headers in ((None, ["d [mm]", "V [kN]"]), (1, ["Depth [mm]", "Load [kN]"])):
        assert [column.variable.header for column in read_table(path, header_row=header_row).columns] == headers


@pytest.mark.parametrize(
    ("header", "encoding"), [("厚度 t (mm)", "gbk"), ("Ширина b (мм)", "cp1251"), ("s (μm)", "cp1253")]
)
def test_assumed_code_page_is_named_with_its_option(header, encoding, write_csv):
    path = write_csv([[header, "V"], [20, 31], [25, 38]], encoding=encoding)
    (note,) = (note for note in read_table(path).notes if note.code == "data.assumed_encoding")
    assert "Windows-1252" in note and "encoding=" in note
    for table in (read_table(path, encoding=encoding), read_table(write_csv([[header, "V"], [20, 31]]))):
        assert table.columns[0].variable.header == header
        assert "data.assumed_encoding" not in [note.code for note in table.notes]


def test_hidden_rows_and_columns_are_read_and_named(beams, write_workbook):
    def hide_cells(book, sheet):
        for row in (3, 4, 9, 40):
            sheet.set_row(row, options={"hidden": True})
        sheet.set_column("C:C", options={"hidden": True})

    table = read_table(write_workbook(beams, hide_cells))
    assert_matches_beams(table, beams)
    assert "3 rows (4-5, 10)" in table.notes[0] and "hidden column C" in table.notes[1]
    assert not read_table(write_workbook(beams, hide_cells, Other=beams), sheet="Other").notes


@pytest.mark.parametrize("saved_value", ["", 0])
def test_formulas_without_saved_values_are_gaps_with_their_cause(saved_value, beams, write_workbook):
    def write_formulas(book, sheet):
        for row in range(1, 13):
            sheet.write_formula(row, 3, f"=B{row + 1}/2", None, saved_value)

    with pytest.raises(InputError, match="12 formulas in column D have no saved values"):
        read_table(write_workbook(beams, write_formulas)).tests("V")


def test_formulas_with_saved_values_are_numbers(beams, write_workbook):
    def write_formulas(book, sheet):
        sheet.write_formula("D2", "=B2*0", None, 0)
        sheet.write_formula("D3", "=B3/2", None, 450)

    table = read_table(write_workbook(beams, write_formulas))
    assert (table.get_column("V").values[:2].tolist(), table.notes) == ([0, 450], ())


def test_sheet_is_detected_unless_several_hold_a_table(beams, write_workbook):
    assert_matches_beams(read_table(write_workbook(beams, Notes=[["Compiled in", 2019]])), beams)
    path = write_workbook(beams[:11], Revised=beams)
    expected = r'"Tests" \(10 rows\) and "Revised" \(12 rows\). Choose one with read_table\(sheet='
    with pytest.raises(InputError, match=expected):
        read_table(path)
    assert_matches_beams(read_table(path, sheet="revised"), beams)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"d,V\n", "holds no numbers"),
        (b"d,fc,V\n300,30,50\n400,30,5,60\n500,40,80\n", "row 3 has 4 values for 3 columns"),
        (b"300 30 50\n400 60\n500 40 80\n", "row 2 has 2 values where the others have 3"),
        (b'name,d,V\n"A,300,50\nB,400,60\n', "line 2.*quotation mark"),
        (b"d (mm),V (kN)\n300,50\nd (in),V (kip)\n12,11\n", "row 3 has new headers"),
        (b"d,V\n" + b"300,50\n" * 99 + b"400,\0\n", "is not text"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\x81", "is not text"),
    ],
)
def test_malformed_file_is_rejected_with_its_cause(content, message, tmp_path):
    (tmp_path / "beams.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "beams.csv")


def test_missing_file_error_suggests_a_similar_name(beams, write_csv):
    with pytest.raises(InputError, match=r'Did you mean "beams\.csv"'):
        read_table(write_csv(beams).with_name("beam.csv"))


def test_the_bundled_example_opens_by_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(read_table("concrete")) == 1030


def test_table_over_the_size_limits_is_rejected(beams, write_csv, write_workbook, monkeypatch):
    with pytest.raises(InputError, match="too large"):
        read_table(write_csv([range(grid.MAX_COLUMNS + 1)] * 2))
    with pytest.raises(InputError, match="too large"):
        read_table(write_workbook(beams, lambda book, sheet: sheet.write(1_000_000, 90, 1)))

    path = write_workbook(beams)
    unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(path.read_bytes())).infolist())
    monkeypatch.setattr(grid, "MAX_BYTES", unpacked - 1)
    assert path.stat().st_size < grid.MAX_BYTES
    with pytest.raises(InputError, match="MB of data"):
        read_table(path)


@pytest.mark.parametrize(
    ("name", "rows", "target", "input_count", "group_column"),
    [
        ("frp_beam_shear.xls", 728, "Vexp(KN)", 7, "Reference"),
        ("concrete.xls", 1030, "Concrete compressive strength", 8, None),
        ("deep_beams.xlsx", 840, "V", 14, "Author"),
        ("Cc compression index.xlsx", 1243, "Cc", 4, "Reference"),
        ("frp_bond.csv", 855, "(kN)", 6, None),
        ("wave_overtopping_first_400.csv", 400, "q", 28, None),
        ("yacht_hydrodynamics.data", 308, "x7", 6, None),
    ],
)
def test_real_files_need_only_their_target(name, rows, target, input_count, group_column, reference_data):
    dataset = read_table(reference_data / "as_found" / name).tests(target)
    assert (dataset.source_row_count, len(dataset.inputs), dataset.group_column) == (rows, input_count, group_column)


def test_clean_databases_read_as_pandas_reads_them(reference_data):
    paths = sorted((reference_data / "databases").glob("*.csv"))
    assert paths
    for path in paths:
        expected = pd.read_csv(path).select_dtypes("number").dropna().astype(float)
        dataset = read_table(path).tests(expected.columns[-1])
        pd.testing.assert_frame_equal(dataset.X.join(dataset.y), expected.reset_index(drop=True), rtol=1e-12)
