"""Word is made from the Markdown, so these test both."""

import io
import sys
import zipfile
from xml.etree import ElementTree

import pytest

from eqgen.core.errors import InputError
from eqgen.export.clause import build_clause
from eqgen.export.languages.markdown import to_markdown
from eqgen.export.languages.word import render_word, to_word
from eqgen.expressions import Equation, Variable
from tests.export.examples import SPECIAL_TEXTS, build_examples

WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"


def parse_document(content):
    return ElementTree.fromstring(zipfile.ZipFile(io.BytesIO(content)).read("word/document.xml"))


def extract_text(element, namespace):
    return "".join(node.text or "" for node in element.iter(f"{namespace}t"))


def test_equation_is_native_office_math(program):
    program("pandoc")
    formula = next(parse_document(to_word(Equation.parse("V = 0.74*(c/h)^0.27*sqrt(f_c)"))).iter(f"{MATH}oMath"))
    fraction = formula.find(f".//{MATH}sSup/{MATH}e//{MATH}f")
    assert [extract_text(fraction.find(MATH + part), MATH) for part in ("num", "den")] == ["c", "h"]
    assert extract_text(formula.find(f".//{MATH}rad"), MATH) == "fc"


def test_every_formula_converts_and_users_text_stays_text(program):
    program("pandoc")
    blocks = [block for example in build_examples()[30:] for block in build_clause(example.equation)]
    root = parse_document(render_word(blocks))
    cells = {extract_text(cell, WORD) for cell in root.iter(f"{WORD}tc")}
    assert {text for text in SPECIAL_TEXTS if text.isprintable() and text == text.strip()} <= cells
    # pandoc leaves what it cannot convert between its dollar signs.
    assert "$" not in extract_text(root, WORD).replace("#1 $ ~", "")
    assert not list(root.iter(f"{WORD}hyperlink"))


def test_markdown_has_the_formula_and_no_html(special_text_equations):
    text = to_markdown(Equation.parse("y = x/2", [Variable("x", "kg/m^3", description="density")]))
    assert text.startswith("$$\ny = \\frac{x}{2}\n$$")
    assert "| $x$ | density, in kg/m³ |" in text
    assert "<" not in "".join(map(to_markdown, special_text_equations))


def test_without_the_extra_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pypandoc", None)
    with pytest.raises(InputError, match=r"eqgen\[word\]"):
        to_word(Equation.parse("y = x"))
