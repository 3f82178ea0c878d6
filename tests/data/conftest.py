import csv

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from eqgen.data import read_table


@pytest.fixture
def beams():
    """A header row, then twelve synthetic rows in three groups."""
    groups = ["Müller 1999", "Lee and Kim 2004", "Smith, J. 2010"]
    rows = [
        [groups[i // 4], 250 + 130 * (i * 5 % 12), 20.5 + 3.25 * (i * 7 % 12), 91.5 + 17 * i * i] for i in range(12)
    ]
    return [["Source", "d (mm)", "f'c (Mpa)", "V (KN)"], *rows]


@pytest.fixture
def write_csv(tmp_path):
    def write(rows, delimiter=",", encoding="utf-8"):
        path = tmp_path / "beams.csv"
        with path.open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)
        return path

    return write


@pytest.fixture
def write_workbook(tmp_path):
    """`customize(book, sheet)` may modify the first sheet."""

    def write(rows, customize=None, **other_sheets):
        path = tmp_path / "beams.xlsx"
        with xlsxwriter.Workbook(path) as book:
            for name, content in {"Tests": rows, **other_sheets}.items():
                sheet = book.add_worksheet(name)
                for index, row in enumerate(content):
                    sheet.write_row(index, 0, row)
            if customize:
                customize(book, book.worksheets()[0])
        return path

    return write


@pytest.fixture
def slabs():
    """96 synthetic rows from 8 groups, in which P = 0.002*c^0.5*h^1.5*fc^0.4 with a scatter of 4%."""
    rng = np.random.default_rng(3)
    c, h, fc = (rng.uniform(low, high, 96).round(1) for low, high in ((150, 600), (90, 400), (20, 80)))
    load = (0.002 * c**0.5 * h**1.5 * fc**0.4 * rng.lognormal(0, 0.04, 96)).round(1)
    authors = ["Aho", "Müller", "Lee and Kim", "O'Neil", "Ruiz et al.", "Wu", "De Luca", "Novak"]
    sources = np.repeat([f"{author} {1990 + 3 * index}" for index, author in enumerate(authors)], 12)
    return pd.DataFrame({"Source": sources, "c (mm)": c, "h (mm)": h, "fc (MPa)": fc, "P (kN)": load})


@pytest.fixture(
    params=[None, (",", "utf-8-sig", 0), (";", "cp1252", 2), ("\t", "utf-16", 1)],
    ids=["frame", "comma", "semicolon", "tab"],
)
def read_saved(request, write_csv):
    """Reads a DataFrame as it is, or after saving it with another delimiter, encoding and number of title rows."""

    def read(frame):
        if request.param is None:
            return read_table(frame)
        delimiter, encoding, title_count = request.param
        rows = [list(frame.columns), *frame.astype(object).where(frame.notna(), "").to_numpy().tolist()]
        if delimiter == ";":
            rows = [[str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in row] for row in rows]
        return read_table(write_csv([*[["Synthetic slab tests"], []][:title_count], *rows], delimiter, encoding))

    return read
