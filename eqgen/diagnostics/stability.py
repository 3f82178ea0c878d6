"""The stability of an equation: its constants' confidence intervals, and what recurs between folds."""

from collections.abc import Hashable, Sequence

import pandas as pd

from eqgen.core.messages import Message
from eqgen.diagnostics.diagnostic import Diagnostic
from eqgen.expressions import Call, Equation, Expr, Lookup, Symbol, collect_names, substitute, to_text
from eqgen.expressions.ast.definitions import collect_reference_values
from eqgen.optimize.templates.fitting import FittedConstant


def report_constant_intervals(
    constants: Sequence[FittedConstant], target: str, expression: Expr, is_steered: bool, has_groups: bool
) -> Diagnostic:
    """`is_steered` if the equation was also fitted to synthetic rows or constraints, which the refit ignores."""
    basis = constants[0].basis
    if not has_groups and basis.code == "optimize.cluster_robust":
        basis = Message("diagnostics.replicates_cluster_robust", **basis.values)
    elif not has_groups and basis.code == "optimize.too_few_groups":
        basis = Message("diagnostics.too_few_replicates", **basis.values)
    formula = to_text(_label_indicators(expression))
    messages = [Message("diagnostics.constant_intervals", target=target, formula=formula, basis=basis)]
    if is_steered:
        messages.append(Message("diagnostics.unconstrained_refit"))
    rows = [(c.name, c.value, *(float(f"{x:.4g}") for x in (c.estimate, *c.interval))) for c in constants]
    table = pd.DataFrame(rows, columns=["constant", "used", "refitted", "low", "high"])
    return Diagnostic("constants", tuple(messages), table)


def measure_fold_stability(equation: Equation, fold_equations: Sequence[Equation], n_folds: int) -> Diagnostic:
    """Count the `fold_equations` that have the structure of `equation`, its set of inputs, and each single input."""
    inputs, *fold_inputs = ([variable.name for variable in e.required_inputs] for e in (equation, *fold_equations))
    counts = {name: sum(name in fold for fold in fold_inputs) for names in (inputs, *fold_inputs) for name in names}
    expressions = (substitute(e.expression, collect_reference_values(e.terms)) for e in (equation, *fold_equations))
    key, *fold_keys = map(_compute_structure_key, expressions)
    structure_count = fold_keys.count(key)
    input_set_count = sum(set(names) == set(inputs) for names in fold_inputs)
    unstable = [Message("diagnostics.input_count", name=n, count=counts[n]) for n in inputs if counts[n] < n_folds]
    values = {"n_folds": n_folds, "structure_count": structure_count, "input_set_count": input_set_count}
    rows = [
        (Message("diagnostics.structure"), True, structure_count),
        (Message("diagnostics.input_set"), True, input_set_count),
        *((name, name in inputs, count) for name, count in counts.items()),
    ]
    table = pd.DataFrame(rows, columns=["what", "in_equation", "fold_count"])
    message = Message("diagnostics.fold_stability", unstable=unstable, **values)
    return Diagnostic("recurrence", (message,), table, values)


def _label_indicators(node: Expr) -> Expr:
    """Replace each one-hot `Lookup` of a `RefitModel` by a symbol such as [kind is a]."""
    if isinstance(node, Lookup):
        return Symbol(f"[{node.name} is {max(node.constants, key=lambda pair: pair[1])[0]}]")
    return Call(node.operator, tuple(map(_label_indicators, node.operands))) if isinstance(node, Call) else node


def _compute_structure_key(node: Expr) -> Hashable:
    """Return a key that ignores numbers, exponents included, and the order of commutative operands."""
    if isinstance(node, Symbol | Lookup):
        return node.name
    if not isinstance(node, Call) or not collect_names(node):
        return None
    keys = list(map(_compute_structure_key, node.operands))
    if node.operator in ("*", "/", "neg", "sqrt") or (node.operator == "^" and keys[1] is None):
        factors = frozenset(f for key in keys if key for f in (key if isinstance(key, frozenset) else [key]))
        return next(iter(factors)) if len(factors) == 1 else factors
    return node.operator, frozenset(keys) if node.operator in ("+", "min", "max") else tuple(keys)
