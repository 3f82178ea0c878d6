"""Parses column headers into variables: `f'c (Mpa)` is the input `fc`, in MPa."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from eqgen.data.symbols import BRACKETS, FUNCTION_NAME, MAX_SYMBOL_LENGTH, abbreviate_label, find_symbol
from eqgen.data.unit_suffixes import split_unit_suffix
from eqgen.expressions import Variable, to_identifier, to_latex_symbol
from eqgen.units import read_unit

_FULL_WIDTH_BRACKETS = str.maketrans("（）［］【】", "()[][]")
_CJK_TEXT = re.compile("[\\u3000-\\u9fff\\uac00-\\ud7af]+")
_OPTIONAL_PLURAL = re.compile(r"(?i)\b(author|reference|ref|source|researcher|note|remark|comment)\(s\)")
_CITATION = re.compile(r"[\d, -]+")
_FUNCTION_PREFIX = re.compile(rf"(?i)(?<![^\W_]){FUNCTION_NAME} ?$")
_CLEAR_SPAN = re.compile(r"(?i)l[ng](?: ?\((?:mm|cm|in\.?|ft)\)| \(m\))")  # l_n, and not a logarithm.
# A letter that cannot be the unit of what precedes it: depth is not in days, and a load not in volts.
_SYMBOL_PREFIX = re.compile(
    r"(?i:\b(?:depth|height|width|length|span|spacing|thickness|diameter|radius|area|velocity)) ?\([^m\W\d]$"
    r"|(?i:\b(?:load|force|shear|capacity|strength|resistance)) ?\([VFC]$|\b(?:exp|abs)\([^\W\d]$"
)
_AMBIGUOUS_UNIT_WORDS = {"in", "min", "bar", "second", "day", "year", "degree", "ratio", "foot", "percent"}


class Header(NamedTuple):
    label: str
    unit: str


def split_header(text: str) -> Header:
    """Split `text` into a label and a unit. Square brackets always hold a unit, and parentheses only a known one."""
    text = _OPTIONAL_PLURAL.sub(r"\1s", " ".join(text.translate(_FULL_WIDTH_BRACKETS).split()))
    for match in reversed(list(BRACKETS.finditer(text))):
        bracketed, parenthesized = match.groups()
        if bracketed is None and _holds_argument(text[: match.start()], parenthesized):
            continue
        if unit := _parse_parenthesized_unit(parenthesized) if bracketed is None else _parse_bracketed_unit(bracketed):
            label = f"{text[: match.start()]} {text[match.end() :]}"
            return Header(" ".join(label.split()).strip(" ,;:"), unit)
    if text.endswith("%") and text[-2:-1] in ("", " ", ",", "_"):
        return Header(text[:-1].strip(" ,_"), "%")
    return Header(text, "")


def parse_headers(headers: Iterable[str], first_position: int = 1) -> tuple[Variable, ...]:
    """Return one uniquely named variable per header. A header without a symbol is named `x` and its position."""
    variables = [_parse_header(text, position) for position, text in enumerate(headers, first_position)]
    counts = Counter(variable.name for variable in variables)
    for index, variable in enumerate(variables):
        if counts[variable.name] > 1 and len(variable.description) <= MAX_SYMBOL_LENGTH:  # "Top fy" and "Bottom fy"
            variables[index] = _parse_header(variable.header, index + first_position, is_abbreviated=True)
    return _deduplicate_names(variables)


def abbreviate_header(header: str) -> str:
    """Return the name that `header` has if its own symbol is ignored. Saved studies may use it."""
    label, unit = split_header(header)
    if not unit and _is_named_after_unit(label, split_unit_suffix(label)[0]):
        return to_identifier(find_symbol(label) or "")
    return _parse_header(header, position=-1, is_abbreviated=True).name


def format_header(variable: Variable) -> str:
    """Return a header that parses to the name and unit of `variable`: its original header, if that does."""
    parsed = _parse_header(variable.header, position=-1)
    if (parsed.name, parsed.unit) == (variable.name, variable.unit):
        return variable.header
    return f"{variable.name} [{variable.unit}]" if variable.unit else variable.name


def infer_variables(X: Any, y: Any = None) -> tuple[tuple[Variable, ...], Variable]:
    """Return the inputs and the target from the pandas labels of `X` and `y`. Arrays give x0, x1, ... and y."""
    labels = getattr(X, "columns", range(X.shape[1] if hasattr(X, "shape") else len(X[0])))
    headers = [label if isinstance(label, str) else f"x{index}" for index, label in enumerate(labels)]
    name = y.columns[0] if hasattr(y, "columns") else getattr(y, "name", None)
    *inputs, target = parse_headers([*headers, name if isinstance(name, str) else "y"], first_position=0)
    return tuple(inputs), target


def _parse_bracketed_unit(text: str) -> str:
    unit = read_unit(text)
    return "" if _CITATION.fullmatch(text) and not unit.is_known else unit.label


def _parse_parenthesized_unit(text: str) -> str:
    for unit in map(read_unit, [text, *re.split("[,;]", text)]):
        if unit.is_known:
            return unit.label
    first, *rest = text.split() or [""]  # A unit with a qualifier, such as "% by mass", is kept as a label.
    is_word = first.lower() in _AMBIGUOUS_UNIT_WORDS or (first.isalnum() and len(first) == 1)
    return text.strip() if rest and not is_word and first != "-" and read_unit(first).is_known else ""


def _holds_argument(prefix: str, text: str) -> bool:
    """Return whether the bracketed `text` after `prefix` is a function's argument or a symbol, and so not a unit."""
    if _CLEAR_SPAN.fullmatch(f"{prefix}({text})"):
        return False
    return bool(_FUNCTION_PREFIX.search(prefix)) or (len(text) == 1 and bool(_SYMBOL_PREFIX.search(f"{prefix}({text}")))


def _parse_header(header: str, position: int, is_abbreviated: bool = False) -> Variable:
    """With `is_abbreviated`, ignore a symbol that the header gives beside its description."""
    label, unit = split_header(header)
    if not unit:
        stem, unit = split_unit_suffix(label)
        if unit and not is_abbreviated and _is_named_after_unit(label, stem):
            label = stem
    latin_label = _CJK_TEXT.sub(" ", label).strip(" /,:()")  # CJK headers usually give the symbol beside the words.
    text = latin_label if _CJK_TEXT.search(label) and re.search(r"[^\W\d_]", latin_label) else label
    symbol = (None if is_abbreviated else find_symbol(text)) or abbreviate_label(text)
    if not re.search(r"[^\W_]", symbol):
        symbol = f"x{position}"
    return Variable(to_identifier(symbol), unit, header, to_latex_symbol(symbol), "" if symbol == label else label)


def _is_named_after_unit(label: str, stem: str) -> bool:
    """Return whether the unit that follows `stem` in `label` would be taken for its symbol, as in "Depth, mm"."""
    return stem != label and find_symbol(label) == label.removeprefix(stem).strip(" ,")


def _deduplicate_names(variables: Sequence[Variable]) -> tuple[Variable, ...]:
    """Add a numeric suffix to repeated names. A variable whose header spells the name exactly keeps it."""
    index_by_name: dict[str, int] = {}
    ranks = [(v.header.strip() != v.name, split_header(v.header).label != v.name) for v in variables]
    for index, variable in sorted(enumerate(variables), key=lambda item: ranks[item[0]]):
        index_by_name.setdefault(variable.name, index)
    unique = list(variables)
    for index, variable in enumerate(variables):
        if index_by_name[variable.name] != index:
            name = next(name for n in count(2) if (name := f"{variable.name.rstrip('_')}_{n}") not in index_by_name)
            index_by_name[name] = index
            unique[index] = replace(variable, name=name, latex=to_latex_symbol(name))
    return tuple(unique)
