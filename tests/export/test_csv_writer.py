import csv
import io

import numpy as np
import pandas as pd
import pytest

from eqgen.data.readers.delimited import CsvDialect
from eqgen.export import to_csv


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize("separator", ",;")
def test_no_cell_starts_a_formula_whatever_the_list_separator(dtype, separator):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "a;=1+1", 'a;"=1', "a\r=1", "a,=1", None]
    text = to_csv(pd.DataFrame({"row": range(len(texts)), "=header": pd.Series(texts, dtype=dtype)}))
    cells = [cell for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator) for cell in row]
    assert len(cells) > len(texts)
    assert not [cell for cell in cells if cell.strip().startswith(tuple("=+-@"))]


def test_numbers_and_ordinary_text_are_unchanged():
    frame = pd.DataFrame({"x": [-1.5, 0.1 + 0.2, np.nan], "n": [-3, 4, 5], "mixed": [-2.5, "-7", "B-1, top"]})
    assert to_csv(frame) == 'x,n,mixed\r\n-1.5,-3,-2.5\r\n0.30000000000000004,4,-7\r\n,5,"B-1, top"\r\n'


def test_input_frame_is_not_modified():
    frame = pd.DataFrame({"=a": ["=1"]})
    to_csv(frame)
    assert frame.to_dict("list") == {"=a": ["=1"]}


def test_text_beyond_ascii_is_marked_as_utf8_for_excel():
    assert to_csv(pd.DataFrame({"ρ": [1]})).encode() == b"\xef\xbb\xbf\xcf\x81\r\n1\r\n"


@pytest.mark.parametrize("delimiter", ";\t| ")
@pytest.mark.parametrize("list_separator", ",;\t")
def test_no_cell_starts_a_formula_in_any_dialect(delimiter, list_separator):
    texts = ["=1+1", "-2,5+A1", "a,=1", "a;@A1", "a\t+A1", "-1,-A1"]
    text = to_csv(pd.DataFrame({"row": range(len(texts)), "name": texts}), CsvDialect(delimiter, ","))
    cells = [cell for row in csv.reader(io.StringIO(text, newline=""), delimiter=list_separator) for cell in row]
    assert len(cells) > len(texts)
    assert not [cell for cell in cells if cell.strip().startswith(tuple("=+-@"))]


def test_negative_numbers_with_a_decimal_comma_stay_numbers():
    frame = pd.DataFrame({"x": [-1.5, np.nan], "mixed": [-2.5, "v1.2"], "typed": ["-1.234,5", "-1,5%"]})
    assert to_csv(frame, CsvDialect(";", ",")) == "x;mixed;typed\r\n-1,5;-2,5;-1.234,5\r\n;v1.2;-1,5%\r\n"


@pytest.mark.parametrize("header", ["ID", "ID no.", "ID, old", 'ID "a"'])
def test_no_file_starts_with_the_sylk_signature(header):
    text = to_csv(pd.DataFrame({header: ["ID1"], "x": [2]}))
    assert not text.startswith("ID")
    assert list(csv.reader(io.StringIO(text))) == [[header, "x"], ["ID1", "2"]]
