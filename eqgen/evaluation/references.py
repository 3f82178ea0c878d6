"""Loads reference equations from TOML, and resolves a formula, a reference's name or a file to an equation."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from eqgen.core.config import check_keys, check_type, load_toml
from eqgen.core.errors import InputError
from eqgen.core.formatting import format_list, format_suggestions
from eqgen.core.messages import Message
from eqgen.data.headers import split_header
from eqgen.evaluation.networks import unfold_network_file, unfold_network_object
from eqgen.expressions import Bound, Equation, Variable, collect_names, parse_expression, to_identifier, to_latex_symbol
from eqgen.expressions.json_files import SourceFile
from eqgen.expressions.notes import list_notes

LIBRARY_DIRECTORY = Path(__file__).parent / "library"
_TEXT_KEYS = ("title", "source", "checked", "note")
_TYPE_NAMES: dict[type, str] = {str: "text in quotes", list: "a list in brackets", dict: "a section headed in brackets"}
_SAVED_EQUATION = re.compile(r"(.+\.json)(?:@(\d+))?", re.IGNORECASE)
_REFERENCE_NAME = re.compile(r"([a-z]{4,})(?:-[a-z0-9.]+)+", re.IGNORECASE)


@dataclass(frozen=True)
class Reference:
    """A published equation. `checked` names what its formula was verified against, and `note` what it omits."""

    name: str
    path: Path
    equation: Equation
    title: str = ""
    source: str = ""
    checked: str = ""
    note: str = ""

    def to_dict(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("name", *_TEXT_KEYS)} | {
            "formula": self.equation.text,
            "target": asdict(self.equation.target),
            "inputs": list(map(asdict, self.equation.inputs)),
            "range": [bound.text for bound in self.equation.validity],
        }


@dataclass(frozen=True)
class NamedEquation:
    """An equation with the name by which the user specified it, and the `path` of its file."""

    name: str
    equation: Equation
    path: Path | None = None

    @property
    def notes(self) -> tuple[str, ...]:
        """The equation's cautions and then its notes, each prefixed with `name`."""
        notes = (*self.equation.cautions, *list_notes(self.equation))
        return tuple(Message("evaluation.equation_note", name=self.name, note=note) for note in notes)


EquationLike = str | os.PathLike[str] | Equation | Reference


def list_reference_names() -> list[str]:
    return sorted(path.stem for path in LIBRARY_DIRECTORY.glob("*.toml"))


def references() -> list[Reference]:
    """Return every built-in reference."""
    return list(map(reference, list_reference_names()))


def reference(name: str | Path) -> Reference:
    """Return the built-in reference `name`, or the user's own if `name` is the path of a TOML file."""
    names = list_reference_names()
    path = LIBRARY_DIRECTORY / f"{name}.toml" if name in names else Path(name)
    if path.suffix.lower() != ".toml":
        hint = format_suggestions(str(name), names) or '"eqgen references" lists them.'
        raise InputError(f'There is no reference "{name}". {hint}')
    return load_toml(path, lambda content: _parse_reference(content, path))


def resolve_equation(source: EquationLike, variables: Sequence[Variable] = ()) -> NamedEquation:
    """Return the equation of `source`. A formula takes units from `variables`; "equation.json@12" selects a size."""
    if isinstance(source, Equation):
        return NamedEquation("; ".join(source.text.splitlines()), source)
    if isinstance(source, Reference):
        return NamedEquation(source.name, source.equation, source.path)
    if equation := unfold_network_object(source):
        return NamedEquation("network" if isinstance(source, Mapping) else type(source).__name__, equation)
    check_type("equation", source, str | os.PathLike, "an Equation, a formula, a reference's name or a file")
    text = os.fspath(source).strip()
    if network := unfold_network_file(text):
        return NamedEquation(text, *network)
    if saved := _SAVED_EQUATION.fullmatch(text):
        return NamedEquation(text, _load_equation(*saved.groups()), Path(saved[1]))
    # A misspelt reference name would otherwise be parsed as a subtraction.
    is_name_like = (match := _REFERENCE_NAME.fullmatch(text)) and all(v.name != match[1] for v in variables)
    if parse_equation_path(text) or is_name_like or text in list_reference_names():
        return resolve_equation(reference(text))
    if re.search(r"\.(py|tex|csv|xlsx?|html)$", text, re.IGNORECASE):
        raise InputError(f"{text} is not an equation file. Give equation.json, a reference's TOML file, or a formula.")
    return NamedEquation("; ".join(text.splitlines()), Equation.parse(text, variables))


def parse_equation_path(text: str) -> Path | None:
    """Return the file that `text` names, or None for a formula or a built-in reference."""
    if saved := _SAVED_EQUATION.fullmatch(text):
        return Path(saved[1])
    return Path(text) if text.lower().endswith(".toml") else None


def list_sources(equation: Equation, path: Path | None) -> tuple[SourceFile, ...]:
    """Return the sources of a result that is derived from `equation`, which was read from `path`."""
    return (*equation.sources, *([SourceFile.from_path(path)] if path and path.parent != LIBRARY_DIRECTORY else []))


def validate_toml_keys(content: Mapping[str, Any], required: Mapping[str, type], optional: Collection[str]) -> None:
    """Raise InputError if `content` has an unknown key, or lacks a `required` key with a value of its type."""
    check_keys(content, [*required, *optional])
    for key, expected_type in required.items():
        if not content.get(key) or not isinstance(content[key], expected_type):
            raise InputError(f'"{key}" is needed, as {_TYPE_NAMES[expected_type]}.')


def _parse_reference(content: dict[str, Any], path: Path) -> Reference:
    validate_toml_keys(content, {"formula": str, "symbols": dict}, (*_TEXT_KEYS, "range"))
    symbols = [_parse_symbol(header, str(meaning)) for header, meaning in content["symbols"].items()]
    equation = Equation.parse(content["formula"], symbols)
    if not isinstance(ranges := content.get("range", {}), dict):
        raise InputError('"range" must be a table, [range], with lines such as f_c = [12, 90].')
    bounds = tuple(_parse_bound(formula, limits, symbols) for formula, limits in ranges.items())
    # A symbol that only the range uses is an input too.
    used = {*(variable.name for variable in equation.inputs), *collect_names(*(bound.expression for bound in bounds))}
    used -= {term.variable.name for term in equation.terms}
    if missing := sorted({equation.target.name, *used} - {symbol.name for symbol in symbols}):
        example = f'"{missing[0]} [mm]" = "its meaning"'
        raise InputError(f"[symbols] lacks {format_list(missing)}. Add a line such as {example}.")
    equation = replace(equation, inputs=tuple(symbol for symbol in symbols if symbol.name in used), validity=bounds)
    equation.validate()
    equation = replace(equation, notes=tuple(str(content[key]) for key in ("note", "checked") if content.get(key)))
    return Reference(path.stem, path, equation, *(str(content.get(key, "")) for key in _TEXT_KEYS))


def _parse_symbol(header: str, meaning: str) -> Variable:
    parts = split_header(header)
    return Variable(to_identifier(parts.label), parts.unit, header, to_latex_symbol(parts.label), meaning)


def _parse_bound(formula: str, limits: Any, symbols: list[Variable]) -> Bound:
    match limits:
        case [int() | float() as low, int() | float() as high] if low < high:
            return Bound(parse_expression(formula, symbols), float(low), float(high))
    raise InputError(f"The range of {formula} must be [low, high], not {limits!r}. Write inf or -inf for an open end.")


def _load_equation(path: str, size: str | None) -> Equation:
    """Return the equation in `path`, or its alternative of `size`."""
    equation = Equation.load(path)
    if size is None:
        return equation
    by_size = {member.size: member for member in (*equation.alternatives, equation)}
    if int(size) not in by_size:
        sizes = format_list(list(map(str, sorted(by_size))), conjunction="or")
        raise InputError(f"{path} has no equation of size {size}. Choose {sizes}.")
    return by_size[int(size)]
