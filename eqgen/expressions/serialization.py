"""Converts an equation to and from the content of its JSON file. Formulas are stored as text, and parsed on loading."""

import math
from dataclasses import asdict, fields, replace
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from eqgen.core.messages import Message
from eqgen.expressions.ast.nodes import Expr, NamedTerm, Variable, collect_names
from eqgen.expressions.ast.normalization import normalize_expression
from eqgen.expressions.base import BaseEquation
from eqgen.expressions.held_out import HeldOut, LedgerChanges, list_held_out_cautions
from eqgen.expressions.json_files import SUPERSEDED_PREFIX, SourceFile
from eqgen.expressions.notes import list_notes
from eqgen.expressions.text.parser import parse_condition, parse_expression
from eqgen.expressions.text.printer import to_text
from eqgen.expressions.validity.bounds import Bound
from eqgen.expressions.validity.conditions import Condition
from eqgen.expressions.validity.domain import TrainingSet

FORMAT_VERSION = 2

_Record = dict[str, Any]


def serialize_equation(equation: BaseEquation, directory: Path) -> _Record:
    """Return JSON content. The alternatives share the training set and the sources, relative to `directory`."""
    paths = ((source.get_relative_path(directory), source.digest) for source in equation.sources)
    sources = [{"path": path, "sha256": digest} for path, digest in paths if path]
    return _dump_equation(equation) | {"sources": sources, "training_set": _dump_training_set(equation)}


def deserialize_equation[E: BaseEquation](cls: type[E], directory: Path, content: _Record) -> E:
    """Return the equation in `content`, with a caution for each source file, relative to `directory`, that changed."""
    if content["format"] == 1:
        content = _migrate_format_1(content)
    sources = tuple(_load_source(record, directory) for record in _get_list(content, "sources"))
    cautions = [Message("expressions.source_changed", file_name=s.path.name) for s in sources if s.has_changed()]
    if directory.resolve().name.startswith(SUPERSEDED_PREFIX):
        cautions.append(Message("expressions.superseded"))
    training_set = None if content["training_set"] is None else _load_training_set(content["training_set"])

    def add_shared_fields(equation: E) -> E:
        all_cautions = tuple(dict.fromkeys([*equation.cautions, *cautions]))
        alternatives = tuple(map(add_shared_fields, equation.alternatives))  # type: ignore[arg-type]
        equation = replace(equation, cautions=all_cautions, sources=sources, alternatives=alternatives)
        return equation.with_training_set(training_set) if training_set else equation

    return add_shared_fields(_load_equation(cls, content))


def _dump_equation(equation: BaseEquation) -> _Record:
    names = {variable.name for variable in equation.variables}
    return {
        "target": asdict(equation.target),
        "formula": to_text(equation.expression, names),
        "cautions": list(equation.cautions),
        "notes": list(equation.notes),
        "is_calibrated": equation.is_calibrated,
        **({} if equation.high_is_unsafe is None else {"high_is_unsafe": equation.high_is_unsafe}),
        "inputs": list(map(asdict, equation.inputs)),
        "terms": [asdict(term.variable) | {"formula": to_text(term.expression, names)} for term in equation.terms],
        "validity": [
            {
                "formula": to_text(bound.expression, names),
                "low": _dump_float(bound.low),
                "high": _dump_float(bound.high),
            }
            for bound in equation.validity
        ],
        "conditions": [
            {"formula": c.text, "variables": list(map(asdict, c.variables)), "is_inferred": c.is_inferred}
            for c in equation.conditions
        ],
        "held_out": equation.held_out and _dump_held_out(equation.held_out),
        "alternatives": list(map(_dump_equation, equation.alternatives)),
    }


def _dump_held_out(held_out: HeldOut) -> _Record:
    record = vars(held_out) | {"predictions": list(map(_dump_float, held_out.predictions))}
    amendments = record.pop("amendments")
    return record | ({"amendments": vars(amendments)} if amendments else {})


def _dump_training_set(equation: BaseEquation) -> _Record | None:
    if equation.training_set is None:
        return None
    training_sets = filter(None, [equation.training_set, *(other.training_set for other in equation.alternatives)])
    columns = {name: values.tolist() for rows in training_sets for name, values in rows.columns.items()}
    measured = equation.training_set.measured
    return {"columns": columns, "measured": None if measured is None else measured.tolist()}


def _dump_float(value: float) -> float | str:
    """Return `value`, or the string "nan", "inf" or "-inf", because JSON has no such numbers."""
    return float(value) if math.isfinite(value) else str(float(value))


def _migrate_format_1(content: _Record) -> _Record:
    """Add the keys that format 1 lacked. Cautions of None are later derived from the held-out predictions."""
    is_calibrated = content["target"]["description"].startswith(("characteristic value, ", "design value, "))
    notes = [Message("expressions.format_1_calibration")] if is_calibrated else []
    return content | {
        "cautions": None,
        "notes": [*notes, Message("expressions.format_1_fit")] if content["held_out"] else notes,
        "is_calibrated": is_calibrated,
        "conditions": [],
        "alternatives": list(map(_migrate_format_1, content["alternatives"])),
        "sources": [],
        "training_set": None,
    }


def _load_equation[E: BaseEquation](cls: type[E], record: _Record) -> E:
    target, inputs = _load_variable(record["target"]), tuple(map(_load_variable, _get_list(record, "inputs")))
    terms = [(_load_variable(term), term) for term in _get_list(record, "terms")]
    variables = [target, *inputs, *(variable for variable, _ in terms)]
    held_out = None if record["held_out"] is None else _load_held_out(record["held_out"])
    cautions = () if record["cautions"] is None else _load_strings(record, "cautions")
    if record["cautions"] is None and held_out:
        cautions = list_held_out_cautions(np.array(held_out.measured), np.array(held_out.predictions))
    equation = cls(
        target,
        _load_formula(record, variables),
        inputs,
        tuple(NamedTerm(variable, _load_formula(term, variables)) for variable, term in terms),
        tuple(_load_bound(bound, variables) for bound in _get_list(record, "validity")),
        held_out,
        tuple(_load_equation(cls, alternative) for alternative in _get_list(record, "alternatives")),
        tuple(map(_load_condition, _get_list(record, "conditions"))),
        cautions,
        _load_strings(record, "notes"),
        bool(record["is_calibrated"]),
        high_is_unsafe=None if (flag := record.get("high_is_unsafe")) is None else bool(flag),
    )
    equation.validate()
    list_notes(equation)  # A damaged ledger fails here, where the error names the file.
    return equation


def _load_variable(record: _Record) -> Variable:
    return Variable(*(_get_string(record, field.name) for field in fields(Variable)))


def _load_formula(record: _Record, variables: list[Variable]) -> Expr:
    return parse_expression(_get_string(record, "formula"), variables)


def _load_bound(record: _Record, variables: list[Variable]) -> Bound:
    formula, low, high = _get_string(record, "formula"), _load_float(record["low"]), _load_float(record["high"])
    if not low <= high or low == math.inf or high == -math.inf:
        raise ValueError(f"The range of {formula:.40} is empty.")
    return Bound(normalize_expression(parse_expression(formula, variables)), low, high)


def _load_condition(record: _Record) -> Condition:
    variables = tuple(map(_load_variable, _get_list(record, "variables")))
    expression = parse_condition(_get_string(record, "formula"), variables)
    if set(collect_names(expression)) != {variable.name for variable in variables}:
        raise ValueError(f"The condition {to_text(expression):.40} should list exactly the variables that it uses.")
    return Condition(expression, variables, bool(record["is_inferred"]))


def _load_held_out(record: _Record) -> HeldOut:
    fingerprint = _get_string(record, "fingerprint")
    predictions, measured = (tuple(map(_load_float, _get_list(record, key))) for key in ("predictions", "measured"))
    if not 0 < len(predictions) == len(measured) == len(fingerprint.split()):
        raise ValueError("Each held-out test should have a fingerprint, a prediction and a measured value.")
    steps = record.get("conversions", ())
    conversions = tuple((str(name), _load_float(scale), _load_float(offset)) for name, scale, offset in steps)
    changes = record.get("amendments")
    amendments = LedgerChanges(_get_string(changes, "set_aside"), _get_string(changes, "ledger")) if changes else None
    groups, has_named_groups = tuple(record.get("studies", ())), bool(record.get("has_named_studies"))
    if len(groups) not in (0, len(measured)) or any(type(group) is not int for group in groups):
        raise ValueError('"studies" should have a whole number for each held-out test.')
    return HeldOut(fingerprint, predictions, measured, conversions, amendments, groups, has_named_groups)


def _load_source(record: _Record, directory: Path) -> SourceFile:
    path = _get_string(record, "path")
    if PureWindowsPath(path).anchor:  # An untrusted file must not make eqgen open a network share.
        raise ValueError(f"The source {path!r:.60} should be a relative path.")
    return SourceFile((directory / path).resolve(), _get_string(record, "sha256"))


def _load_training_set(record: _Record) -> TrainingSet:
    columns = {name: np.array(list(map(_load_float, values))) for name, values in record["columns"].items()}
    measured = None if record["measured"] is None else np.array(list(map(_load_float, record["measured"])))
    arrays = [*columns.values(), *([] if measured is None else [measured])]
    if not all(0 < len(values) == len(arrays[0]) and np.isfinite(values).all() for values in arrays):
        raise ValueError('Each list in "training_set" should have a finite number for every test.')
    return TrainingSet(columns, measured)


def _load_float(value: Any) -> float:
    if type(value) not in (int, float) and value not in ("nan", "inf", "-inf"):
        raise ValueError(f"{value!r:.40} should be a number.")
    return float(value)


def _load_strings(record: _Record, key: str) -> tuple[str, ...]:
    if not all(isinstance(item, str) for item in _get_list(record, key)):
        raise TypeError(f'"{key}" should be a list of texts.')
    return tuple(record[key])


def _get_field(record: _Record, key: str, expected_type: type) -> Any:
    if not isinstance(record[key], expected_type):
        raise TypeError(f'"{key}" should be {"text" if expected_type is str else "a list"}.')
    return record[key]


_get_string, _get_list = partial(_get_field, expected_type=str), partial(_get_field, expected_type=list)
