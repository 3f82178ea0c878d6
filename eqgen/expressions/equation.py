"""`Equation`, the one type for searched, typed and unfolded equations. Its fields and evaluation are in `base.py`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

from eqgen.core.config import check_type
from eqgen.core.errors import InputError
from eqgen.expressions.ast.definitions import check_size_limits, collect_categories, sort_definitions
from eqgen.expressions.ast.names import to_identifier
from eqgen.expressions.ast.nodes import Variable, collect_names
from eqgen.expressions.base import BaseEquation
from eqgen.expressions.json_files import dump_versioned_json, load_versioned_json, write_text_atomically
from eqgen.expressions.latex.layout import fit_to_page_width, format_aligned, format_definition_rows
from eqgen.expressions.serialization import FORMAT_VERSION, deserialize_equation, serialize_equation
from eqgen.expressions.text.parser import parse_definitions
from eqgen.expressions.text.printer import to_text
from eqgen.expressions.transforms.short_constants import shorten_constants
from eqgen.expressions.transforms.unit_conversion import convert_units

if TYPE_CHECKING:
    import sympy


@dataclass(frozen=True, repr=False)
class Equation(BaseEquation):
    """target = expression, with units and a range of validity. Converts to and from text, JSON, sympy and LaTeX."""

    @classmethod
    def parse(cls, text: str, variables: Iterable[Variable] = ()) -> Self:
        """Parse the formula `text`. `variables` give the units and headers of its names, and the order of inputs."""
        check_type("text", text, str, "a formula")
        declared = {variable.name: variable for variable in variables}
        unsorted_definitions, resolved = parse_definitions(text, declared.values())
        *terms, result = definitions = sort_definitions(unsorted_definitions)
        check_size_limits(result.expression, terms)
        expressions = [definition.expression for definition in definitions]
        defined_names = {definition.variable.name for definition in definitions}
        if conflicts := defined_names.intersection(collect_categories(*expressions)):
            raise InputError(f"The formula uses {min(conflicts)} both as a named term and as a category. Rename one.")
        input_names = dict.fromkeys(name for name in collect_names(*expressions) if name not in defined_names)
        inputs = [resolved[name] for name in dict.fromkeys([*declared, *input_names]) if name in input_names]
        return cls(result.variable, result.expression, tuple(inputs), tuple(terms))

    @classmethod
    def from_sympy(cls, expression: sympy.Expr, target: str = "y", variables: Iterable[Variable] = ()) -> Self:
        """Return `target = expression`, in sympy's order of terms."""
        from eqgen.expressions.sympy_conversion import from_sympy

        return cls.parse(f"{to_identifier(target)} = {to_text(from_sympy(expression))}", variables)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read the JSON file that `save` wrote at `path`. No code is executed."""
        check_type("path", path, str | PathLike, "a path")
        deserialize = partial(deserialize_equation, cls, Path(path).parent)
        return load_versioned_json(path, "equation", FORMAT_VERSION, deserialize)

    def save(self, path: str | PathLike[str]) -> None:
        write_text_atomically(path, self.to_json(Path(path).parent))

    def to_json(self, directory: Path = Path()) -> str:
        """Return the text of the file that `save` writes in `directory`."""
        self.validate()
        return dump_versioned_json("equation", FORMAT_VERSION, serialize_equation(self, directory))

    def in_units(self, units: Mapping[str, str], round_constants: bool = False) -> Self:
        """Return a copy with its constants rewritten for `units`, such as {"MPa": "psi", "mm": "in", "V": "kip"}.

        `round_constants` shortens them, which moves the result by up to 2.5%: to the safe side, if it is calibrated.
        """
        check_type("units", units, Mapping, "a dict")
        converted = convert_units(self, units)
        return shorten_constants(converted, self) if round_constants else converted

    @property
    def text(self) -> str:
        """The formula, with a line for each definition. `parse` reads it back to exactly the same values."""
        names = {variable.name for variable in self.variables}
        return "\n".join(f"{term.variable.name} = {to_text(term.expression, names)}" for term in self.definitions)

    @cached_property
    def size(self) -> int:
        """The node count of the smallest equivalent sympy tree. A lookup counts one node for each level."""
        from eqgen.expressions.analysis.size import compute_size

        return compute_size(self.expression, self.terms)

    def to_sympy(self) -> sympy.Expr:
        """Return the right-hand side with named terms substituted, in symbols without assumptions."""
        from eqgen.expressions.sympy_conversion import to_sympy

        return to_sympy(self.expression, self.terms)

    def to_latex(self) -> str:
        """Return math-mode LaTeX: the result, then any named terms, aligned and broken to fit a page."""
        return format_aligned(format_definition_rows(fit_to_page_width(self)))

    def _repr_latex_(self) -> str:
        return f"$\\displaystyle {self.to_latex()}$"

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Equation {'; '.join(self.text.splitlines())}>"
