from xml.etree import ElementTree

from eqgen.export.mathml import to_mathml
from eqgen.expressions import Equation
from tests.export.examples import build_examples, build_special_text_equation


def parse_mathml(equation):
    return ElementTree.fromstring(f"<p>{to_mathml(equation).replace('br>', 'br/>')}</p>")


def test_the_markup_has_the_formulas_structure():
    power = parse_mathml(Equation.parse("V = 2*(c/h)^0.27")).find(".//msup")
    assert ["".join(part.itertext()) for part in power.find(".//mfrac")] == ["c", "h"]
    assert "".join(power[1].itertext()) == "0.27"


def test_every_formula_is_well_formed_with_no_latex_left_in_it():
    for equation in (example.equation for example in build_examples() if "kind" not in example.equation.categories):
        assert not {"\\", "&"} & set("".join(parse_mathml(equation).itertext())), equation.text


def test_level_is_escaped():
    assert "“<script>”" in "".join(parse_mathml(build_special_text_equation("<script>")).itertext())
