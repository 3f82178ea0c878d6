"""The options of `eqgen fit` that steer the search."""

import tomllib
from typing import Annotated, Any, TypedDict

from typer import Option

from eqgen.core.config import parse_assignments
from eqgen.core.errors import InputError

Strings = list[str] | None
_NAME_LIST_OPTIONS = ("require", "increasing", "decreasing", "proportional", "repeating")


class SteeringOptions(TypedDict, total=False):
    form: Annotated[
        str,
        Option("--form", metavar="FORMULA", help="Fit its constants, 'k*f_c^a*d', or search for its ?: 'b*d*?(a/d)'."),
    ]
    constants: Annotated[
        Strings,
        Option("--constant", metavar="HINT", help="A start or bounds in a form: 'a=0.5', '0<=a<=1'. May be repeated."),
    ]
    start: Annotated[
        str,
        Option("--start", metavar="E", help="Search for a factor that improves a formula, reference or file."),
    ]
    require: Annotated[Strings, Option("--require", metavar="A,B", help="Inputs that the equation must use.")]
    increasing: Annotated[Strings, Option("--increasing", metavar="A,B", help="The result never falls as these rise.")]
    decreasing: Annotated[Strings, Option("--decreasing", metavar="A,B", help="The result never rises as these rise.")]
    proportional: Annotated[
        Strings, Option("--proportional", metavar="A,B", help="The result is proportional to each of these inputs.")
    ]
    at_least: Annotated[str, Option("--at-least", metavar="FORMULA", help="A lower bound: a number or a formula.")]
    at_most: Annotated[str, Option("--at-most", metavar="FORMULA", help="An upper bound: a number or a formula.")]
    anchors: Annotated[
        Strings, Option("--anchor", metavar="'T=20: 1'", help="The result where an input has a value. May be repeated.")
    ]
    piecewise: Annotated[
        str, Option("--piecewise", metavar="T[:N]", help="Continuous branches in this input: at least 2, or N.")
    ]
    dimensionless: Annotated[bool | None, Option("--dimensionless", help="Only equations whose units balance.")]
    repeating: Annotated[
        Strings, Option("--repeating", metavar="A,B", help="The repeating variables, for --dimensionless.")
    ]
    pi_groups: Annotated[
        Strings,
        Option("--pi-group", metavar="FORMULA", help="A group to use, for --dimensionless: 'a/d'. May be repeated."),
    ]
    teacher: Annotated[
        str,
        Option("--teacher", metavar="NAME_OR_TOML", help="Distil this surrogate, instead of fitting the tests."),
    ]
    engine: Annotated[str, Option("--engine", metavar="NAME", help="What proposes equations: native, gplearn or pysr.")]
    engine_options: Annotated[
        Strings, Option("--engine-option", metavar="NAME=VALUE", help="Passed to gplearn or PySR. May be repeated.")
    ]


def to_steering_fields(options: SteeringOptions) -> dict[str, Any]:
    """Return `options` as the fields of `Steering`. An engine's values are parsed as TOML."""
    fields: dict[str, Any] = dict(options)
    fields |= {name: ",".join(fields[name]) for name in _NAME_LIST_OPTIONS if name in fields}
    assignments = parse_assignments(options.get("engine_options"), "--engine-option population_size=500")
    return fields | {"engine_options": {name: _parse_toml_value(name, text) for name, text in assignments.items()}}


def _parse_toml_value(name: str, text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        raise InputError(f'--engine-option {name} needs a number, true, false, [list] or "text", not {text}.') from None
