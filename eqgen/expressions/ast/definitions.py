"""Orders and validates the definitions of a formula. The size limits, far above real use, bound every traversal."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

from eqgen.core.errors import InputError
from eqgen.expressions.ast.names import GREEK_LETTER_NAMES, to_identifier
from eqgen.expressions.ast.nodes import (
    Call,
    Expr,
    Lookup,
    NamedTerm,
    Number,
    Symbol,
    Variable,
    collect_names,
    substitute,
    walk,
)

MAX_DEPTH = 64
MAX_BRANCHES = 32
MAX_NODES = 1_000_000


def sort_definitions(definitions: Sequence[tuple[Variable | None, Expr]]) -> list[NamedTerm]:
    """Return `definitions` in dependency order. The last is the result: the one that no other uses."""
    used_names = set(collect_names(*(expression for _, expression in definitions)))
    default = Variable(make_unique_name("y", used_names | {variable.name for variable, _ in definitions if variable}))
    if sum(variable is None for variable, _ in definitions) > 1:
        raise InputError(
            "The formula has several lines with no name. Write each as name = formula; "
            "to continue a line, end it with an operator."
        )
    terms = [NamedTerm(variable or default, expression) for variable, expression in definitions]
    counts = Counter(term.variable.name for term in terms)
    if duplicates := [name for name, count in counts.items() if count > 1]:
        raise InputError(f"The formula defines {duplicates[0]} more than once. Rename or remove one definition.")
    terms = _sort_topologically({term.variable.name: term for term in terms})
    if len(results := [name for name in counts if name not in used_names]) > 1:
        raise InputError(
            f"The formula has more than one result: nothing uses {' or '.join(results[:5])}. "
            "Check the spelling, or remove the lines that are not needed; to continue a line, end it with an operator."
        )
    return terms


def select_required_terms(terms: Sequence[NamedTerm], *expressions: Expr) -> list[NamedTerm]:
    """Return those of `terms` that `expressions` use, directly or through other terms."""
    names = set(collect_names(*expressions))
    for term in reversed(terms):
        if term.variable.name in names:
            names.update(collect_names(term.expression))
    return [term for term in terms if term.variable.name in names]


def inline_terms(terms: Iterable[NamedTerm], expression: Expr) -> Expr:
    """Return `expression` with each of `terms`, which are in dependency order, replaced by its formula."""
    inlined: dict[str, Expr] = {}
    for term in terms:
        inlined[term.variable.name] = substitute(term.expression, inlined)
    return substitute(expression, inlined)


def collect_reference_values(terms: Iterable[NamedTerm]) -> dict[str, Number]:
    """Return, by name, the terms that are a positive number with a unit, such as d_0 = 250 mm."""
    stated = ((term.variable.name, term.expression) for term in terms if term.variable.unit.strip("-"))
    return {name: node for name, node in stated if isinstance(node, Number) and node.value > 0}


def collect_categories(*expressions: Expr) -> dict[str, tuple[str, ...]]:
    """Return for each category in `expressions` the levels that have a constant in all of its lookups."""
    nodes = list(walk(*expressions))
    categories: dict[str, tuple[str, ...]] = {}
    for node in nodes:
        if isinstance(node, Lookup):
            levels = dict(node.constants)
            categories[node.name] = tuple(level for level in categories.get(node.name, levels) if level in levels)
    for node in nodes if categories else ():
        if isinstance(node, Symbol) and node.name in categories:
            raise InputError(f"The formula uses {node.name} both as a number and as a category. Use it in one way.")
    return categories


def make_unique_name(name: str, reserved_names: Collection[str]) -> str:
    while name in reserved_names:
        name += "_"
    return name


def name_reference(name: str, reserved_names: Collection[str]) -> str:
    """Return f_0 for f_c, and slab_depth_0 for slab_depth, or else f_ref, f_1, f_2, ..."""
    stem = name.partition("_")[0]
    stem = stem if len(stem) == 1 or stem in GREEK_LETTER_NAMES else name
    names = [f"{stem}_{suffix}" for suffix in ("0", "ref", *"123456789")]
    return next((name for name in names if name not in reserved_names), make_unique_name(names[0], reserved_names))


def check_names(variables: Sequence[Variable]) -> None:
    """Raise InputError unless the names are distinct identifiers. Generated programs use them unescaped."""
    for name, count in Counter(variable.name for variable in variables).items():
        if name != to_identifier(name):
            raise InputError(f"{name!r} cannot be the name of a variable. Use {to_identifier(name)}.")
        if count > 1:
            raise InputError(f"The equation has more than one variable called {name}. Rename one.")


def check_defined(expression: Expr, numbers: Collection[str], categories: Collection[str]) -> None:
    """Raise InputError unless each symbol of `expression` is in `numbers`, and each lookup in `categories`."""
    for node in walk(expression):
        if isinstance(node, Symbol | Lookup) and node.name not in (numbers if isinstance(node, Symbol) else categories):
            raise InputError(f"The equation uses {node.name} in a way that no input or earlier term allows.")


def check_size_limits(expression: Expr, terms: Iterable[NamedTerm] = ()) -> None:
    """Raise InputError if `expression`, with `terms` substituted, exceeds MAX_DEPTH or MAX_NODES."""
    term_sizes: dict[str, tuple[int, int]] = {}
    for term in terms:
        term_sizes[term.variable.name] = _measure_tree(term.expression, term_sizes, MAX_DEPTH)
    _measure_tree(expression, term_sizes, MAX_DEPTH)


def _sort_topologically(terms: dict[str, NamedTerm]) -> list[NamedTerm]:
    graph = {name: [used for used in collect_names(term.expression) if used in terms] for name, term in terms.items()}
    indices = {name: index for index, name in enumerate(terms)}
    if all(indices[dependency] < indices[name] for name in graph for dependency in graph[name]):
        return list(terms.values())
    try:
        return [terms[name] for name in TopologicalSorter(graph).static_order()]
    except CycleError as error:
        name = error.args[1][0]
        raise InputError(f"The formula defines {name} in terms of itself. Give the result a name of its own.") from None


def _measure_tree(node: Expr, term_sizes: dict[str, tuple[int, int]], remaining_depth: int) -> tuple[int, int]:
    """Return the depth of `node`, and the number of nodes that its evaluation may visit."""
    depth, count = term_sizes.get(node.name, (0, 1)) if isinstance(node, Symbol) else (int(isinstance(node, Call)), 1)
    if depth > remaining_depth:
        raise InputError(f"The formula is nested too deeply; the limit is {MAX_DEPTH} levels, named terms included.")
    if isinstance(node, Call):
        for index, operand in enumerate(node.operands):
            operand_depth, operand_count = _measure_tree(operand, term_sizes, remaining_depth - 1)
            depth = max(depth, operand_depth + 1)
            count += operand_count * _count_visits(node, index)
            if count > MAX_NODES:
                raise InputError(f"The formula is too large; the limit is {MAX_NODES:,} nodes, named terms included.")
    return depth, count


def _count_visits(node: Call, index: int) -> int:
    """Return how often operand `index` may be evaluated: later branches repeat a condition, and != compares twice."""
    if node.operator == "if" and index % 2 == 0:
        return (len(node.operands) - index + 1) // 2
    return 2 if node.operator in ("==", "!=") else 1
