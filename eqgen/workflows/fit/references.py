"""Rewrites `start`, and each reference's name in a form or a bound, as formula text in the table's symbols."""

import re
from dataclasses import replace

import numpy as np

from eqgen.core.errors import InputError
from eqgen.core.formatting import format_suggestions
from eqgen.core.options import format_option
from eqgen.data import DatasetOptions
from eqgen.data.namespace import ColumnNamespace
from eqgen.evaluation.matching.columns import Matches, check_units, convert_column, describe_matches, match_columns
from eqgen.evaluation.models import evaluate_models
from eqgen.evaluation.provenance import count_fitted_rows
from eqgen.evaluation.references import NamedEquation, list_reference_names, resolve_equation
from eqgen.expressions import Call, Equation, Expr, Lookup, NamedTerm, Number, Symbol, call, to_identifier, to_text
from eqgen.expressions.analysis.dimensions import TEMPERATURE_OFFSETS
from eqgen.expressions.ast.definitions import collect_reference_values, make_unique_name
from eqgen.expressions.ast.nodes import build_sum
from eqgen.expressions.ast.normalization import normalize_expression
from eqgen.symbolic.refinement.changes import apply_changes
from eqgen.symbolic.refinement.constants import EquationConstants
from eqgen.symbolic.settings import Steering
from eqgen.units import read_unit
from eqgen.units.conversion import convert_unit_values

_QUOTED_OR_NAME = re.compile(r'`[^`]*`|"[^"]*"|(?<![\w-])([a-z]{3,}(?:-[a-z0-9]+)+)(?![\w-])')


def expand_references(
    namespace: ColumnNamespace, options: DatasetOptions, steering: Steering, notes: list[str]
) -> Steering:
    """`start` becomes the form `E * ?`. In a form that is only a reference's name, its constants are fitted."""
    texts = {key: text for key in ("form", "at_least", "at_most") if isinstance(text := getattr(steering, key), str)}
    translator = _Translator(namespace, options.target, " ".join(texts.values()), notes)
    fields: dict[str, object] = {}
    if steering.start:
        start = resolve_equation(steering.start, [column.variable for column in namespace.columns])
        target = namespace.get_column(options.target).variable
        convert_unit_values(np.ones(1), start.equation.target.unit, target.unit, start.name)  # Raises if unlike.
        definitions, name = translator.translate(start)
        fields = {"form": f"{definitions}; {name} * ?", "start": "", "least_change": True}
        del texts["form"]
    elif steering.form.strip() in list_reference_names():
        form, starts = _free_constants(resolve_equation(texts.pop("form")), translator, options)
        hinted = re.findall(r"(\w+)\s*=", re.sub("[<>]=", "", " ".join(steering.constants)))
        hints = [f"{name}={value!r}" for name, value in starts.items() if name not in hinted]
        fields = {"form": form, "constants": (*steering.constants, *hints)}
    fields |= {key: translator.expand_names(text) for key, text in texts.items()}
    return replace(steering, **fields)  # type: ignore[arg-type]


def _free_constants(
    named: NamedEquation, translator: _Translator, options: DatasetOptions
) -> tuple[str, dict[str, float]]:
    """Return the form in which the coefficients and exponents that the table determines are named, and their values."""
    (model,) = evaluate_models(translator.namespace.table, options, [named.name]).models
    constants = EquationConstants(named.equation, model.columns)
    changes = [constants.joint or constants.scales[0]]
    changes += [] if changes[0].is_scale else constants.scales[:1]
    fitted = [constant for change in changes for constant in change.constants]
    names = {constant.name: translator.reserve_name(f"k{number}") for number, constant in enumerate(fitted, start=1)}
    template = replace(named, equation=apply_changes(named.equation, changes, ()))
    definitions, result = translator.translate(template, names, names_result=False)
    return "; ".join(filter(None, [definitions, result])), {names[c.name]: c.start for c in fitted}


class _Translator:
    """Keeps an equation's terms and numbers as they are written. Its new names avoid the words of `text`."""

    def __init__(self, namespace: ColumnNamespace, target: str, text: str, notes: list[str]) -> None:
        self.namespace, self._target, self._notes = namespace, namespace.get_column(target), notes
        self._reserved_names = {*(column.name for column in namespace.columns), *re.findall(r"\w+", text)}

    def reserve_name(self, name: str) -> str:
        self._reserved_names.add(name := make_unique_name(name, self._reserved_names))
        return name

    def expand_names(self, text: str) -> str:
        """Return `text` with a symbol for each reference's name, after the definitions of those symbols."""
        known, translations = list_reference_names(), dict[str, tuple[str, str]]()

        def replace_name(match: re.Match[str]) -> str:
            if (name := match[1]) in known:
                if name not in translations:
                    translations[name] = self.translate(resolve_equation(name))
                return translations[name][1]
            is_subtraction = not name or any(c.name == name.partition("-")[0] for c in self.namespace.columns)
            if not is_subtraction and (suggestions := format_suggestions(name, known)):
                raise InputError(f'There is no reference "{name}". {suggestions}')
            return match[0]

        text = _QUOTED_OR_NAME.sub(replace_name, text)
        return "; ".join([*(definitions for definitions, _ in translations.values()), text])

    def translate(
        self, named: NamedEquation, renamed: dict[str, str] | None = None, names_result: bool = True
    ) -> tuple[str, str]:
        """Return the text of the equation's definitions, and of its result in the target's unit."""
        equation, target = named.equation, self._target.variable
        columns = match_columns(self.namespace, equation, named.name)
        check_units(self.namespace, equation, columns, named.name)
        self._notes += describe_matches(self.namespace, equation, columns, named.name)
        self._check_not_fitted(named, columns)
        symbols: dict[str, Expr] = {old: Symbol(new) for old, new in (renamed or {}).items()}
        terms: list[NamedTerm] = []
        for variable in equation.required_inputs:
            column = columns[variable.name].variable
            symbols[variable.name] = value = _convert_unit(Symbol(column.name), column.unit, variable.unit)
            if isinstance(value, Call) and read_unit(variable.unit).dimensions:
                name = self.reserve_name(to_identifier(f"{column.name} {read_unit(variable.unit).label}"))
                terms.append(NamedTerm(replace(variable, name=name), value))
                symbols[variable.name] = Symbol(name)
        for term in equation.definitions[:-1]:
            name = self.reserve_name(term.variable.name)
            terms.append(NamedTerm(replace(term.variable, name=name), _rename(term.expression, symbols)))
            symbols[term.variable.name] = Symbol(name)
        result = _convert_unit(_rename(equation.expression, symbols), equation.target.unit, target.unit)
        if names_result:
            name = self.reserve_name(f"{target.name}0" if "_" in target.name else f"{target.name}_0")
            terms, result = [*terms, NamedTerm(replace(target, name=name, unit=""), result)], Symbol(name)
        return self._format_terms(terms, result), to_text(result, self._reserved_names)

    def _format_terms(self, terms: list[NamedTerm], result: Expr) -> str:
        """Reference values keep their units, unless parsing would repeat a conversion that the equation has."""
        lines = {t.variable.name: f"{t.variable.name} = {to_text(t.expression, self._reserved_names)}" for t in terms}
        units = {t.variable.name: f" [{t.variable.unit}]" for t in terms if collect_reference_values([t])}
        plain, stated = "; ".join(lines.values()), "; ".join(line + units.get(name, "") for name, line in lines.items())
        variables, tail = [column.variable for column in self.namespace.columns], f"; {to_text(result)}"
        if not units or not all(read_unit(unit[2:-1]).is_known for unit in units.values()):
            return plain
        first, second = (sorted(Equation.parse(text + tail, variables).text.splitlines()) for text in (plain, stated))
        return stated if first == second else plain

    def _check_not_fitted(self, named: NamedEquation, columns: Matches) -> None:
        equation, measured, count = named.equation, self._target.values, 0
        cells = {}
        for variable in (variable for variable in equation.inputs if variable.name in columns):
            cells[variable.name] = convert_column(
                columns[variable.name], variable, variable.name in equation.categories, []
            )
        if equation.held_out or equation.training_set:
            measured = convert_column(self._target, equation.target, False, [])
        if equation.held_out:
            count = int((equation.held_out.find_indices(equation, cells, measured) >= 0).sum())
        if not count and equation.training_set and not equation.is_calibrated:
            count = count_fitted_rows(equation.training_set, cells, measured)
        if count:
            raise InputError(
                f"{named.name} was fitted to {count:,} of the tests in this table, so none of them could be "
                f"held out from it. Start from a published equation, or give its shape as {format_option('form')} with "
                "named constants."
            )


def _rename(node: Expr, symbols: dict[str, Expr]) -> Expr:
    """Unlike `substitute`, it renames categories too."""
    if isinstance(node, Call):
        return node.map_operands(lambda operand: _rename(operand, symbols))
    if isinstance(node, Lookup) and isinstance(symbol := symbols[node.name], Symbol):
        return replace(node, name=symbol.name)
    return symbols.get(node.name, node) if isinstance(node, Symbol) else node


def _convert_unit(node: Expr, unit: str, new_unit: str) -> Expr:
    """Return `node` times a factor of six digits, or `node` itself unless the units are known and alike."""
    old, new = read_unit(unit), read_unit(new_unit)
    if old.dimensions is None or old.dimensions != new.dimensions:
        return node
    factor = old.factor / new.factor
    offset = factor * TEMPERATURE_OFFSETS.get(old.label, 0.0) - TEMPERATURE_OFFSETS.get(new.label, 0.0)
    if (number := Number(float(f"{max(factor, 1 / factor):.6g}"))) != Number(1):
        node = call("*", number, node) if factor > 1 else call("/", node, number)
    return normalize_expression(build_sum([node, Number(float(f"{offset:.6g}"))]))
