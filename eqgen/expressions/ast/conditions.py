"""Boolean conditions and the branches of `if`. A comparison with NaN is false, and so is its negation."""

from eqgen.expressions.ast.nodes import Call, Expr, call, join_operands

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_NEGATIONS = {"<": ">=", "<=": ">", "==": "!=", "and": "or", "is": "is not"}
_NEGATIONS |= {negation: operator for operator, negation in _NEGATIONS.items()}


def is_condition(expression: Expr) -> bool:
    return isinstance(expression, Call) and (expression.operator in _NEGATIONS or expression.operator == "not")


def normalize_condition(condition: Expr, negate: bool = False) -> Call:
    """Return `condition`, or if `negate` its negation, without `not` and `!=`, which NaN would make true."""
    assert isinstance(condition, Call)
    if condition.operator == "not":
        return normalize_condition(condition.operands[0], not negate)
    operator = _NEGATIONS[condition.operator] if negate else condition.operator
    if operator in ("and", "or"):
        return call(operator, *(normalize_condition(operand, negate) for operand in condition.operands))
    if operator == "!=":
        return call("or", Call("<", condition.operands), Call(">", condition.operands))
    return Call(operator, condition.operands)


def split_branches(piecewise: Call) -> tuple[list[tuple[Expr, Expr]], Expr]:
    """Return the (condition, value) pairs of an `if`, and its default value."""
    *operands, default = piecewise.operands
    return list(zip(operands[::2], operands[1::2], strict=True)), default


def build_exclusive_branches(piecewise: Call) -> list[tuple[Expr, Expr]]:
    """Return a mutually exclusive (condition, value) pair for each branch and the default. NaN satisfies none."""
    pairs, default = split_branches(piecewise)
    branches: list[tuple[Expr, Expr]] = []
    negations: list[Expr] = []
    for condition, value in pairs:
        branches.append((join_operands("and", [*negations, normalize_condition(condition)]), value))
        negations.append(normalize_condition(condition, negate=True))
    return [*branches, (join_operands("and", negations), default)]
