"""Splits a formula into tokens, and builds the syntax errors that point into it."""

import re
from typing import NamedTuple

from eqgen.core.errors import InputError
from eqgen.expressions.ast.names import collapse_whitespace

MAX_LENGTH = 200_000

_TOKEN = re.compile(
    r"""(?P<space>[^\S\n]+)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+−]?[0-9]+)?)
    |(?P<name>[^\W\d²³][^\W²³]*(?:['’′][^\W²³]*)*)
    |(?P<header>`[^`]+`)
    |(?P<unit>\[[^\[\]\n]{1,40}\])
    |(?P<text>"(?:[^"]|"")*"|'[^']*')
    |(?P<operator>\*\*|[<>=!]=|<>|[-+*/^(),:;<>=\n−×·≤≥≠])""",
    re.VERBOSE,
)
_ALIASES = {"**": "^", "−": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "≠": "!=", "<>": "!=", "\n": ";"}
_CONTINUATION_KINDS = ("+", "-", "*", "/", "^", "=", "and", "or")
_CHARACTER_HINTS = {
    "`": "this backtick is never closed",
    '"': "this quotation mark is never closed",
    "'": "this quotation mark is never closed",
    "²": "write a square as ^2",
    "³": "write a cube as ^3",
    "√": "write a square root as sqrt(x)",
    "[": "use round brackets, and put a header that has a unit in backticks",
    "&": "write 'and'",
    "|": "write 'or', or abs(x) for a magnitude",
}


class Token(NamedTuple):
    """`kind` is "number", "name", "header", "unit", "text", "end", or the operator or punctuation itself."""

    kind: str
    text: str
    position: int


def tokenize(formula: str) -> list[Token]:
    """Return the tokens of `formula`. A line break becomes ";", except in parentheses or after an operator."""
    if len(formula) > MAX_LENGTH:
        raise InputError(f"The formula has {len(formula):,} characters; the limit is {MAX_LENGTH:,}.")
    tokens: list[Token] = []
    position = depth = 0
    while position < len(formula):
        match = _TOKEN.match(formula, position)
        if not match or (match.lastgroup == "unit" and not _can_take_unit(tokens, formula[match.end() :])):
            character = formula[position]
            default_hint = f"{character!r} has no meaning here; put a header that has it in backticks"
            raise build_syntax_error(formula, position, _CHARACTER_HINTS.get(character, default_hint))
        kind, text = str(match.lastgroup), match.group()
        if kind == "operator" or text in ("and", "or", "not"):
            kind = _ALIASES.get(text, text)
        depth += (kind == "(") - (kind == ")")
        is_continuation = text == "\n" and (depth > 0 or not tokens or tokens[-1].kind in _CONTINUATION_KINDS)
        if kind != "space" and not is_continuation:
            tokens.append(Token(kind, text, position))
        position = match.end()
    while tokens and tokens[-1].kind == ";":
        tokens.pop()
    return [*tokens, Token("end", "", len(formula.rstrip()))]


def _can_take_unit(tokens: list[Token], remainder: str) -> bool:
    """A unit follows a number, or a name that is being defined."""
    kinds = [token.kind for token in tokens[-2:]]
    is_defined = kinds in (["name"], [";", "name"]) and re.match(r"\s*=(?!=)", remainder) is not None
    return is_defined or kinds[-1:] == ["number"]


def build_syntax_error(formula: str, position: int, problem: str) -> InputError:
    """Return an error that states `problem` and quotes `formula` around `position`, with a caret under it."""
    *earlier_lines, before = formula[:position].split("\n")
    after = formula[position:].split("\n")[0]
    line = f"line {len(earlier_lines) + 1}, " if "\n" in formula else ""
    left = ("..." if len(before) > 40 else "") + before[-40:]
    right = after[:30] + ("..." if len(after) > 30 else "")
    excerpt = "".join(collapse_whitespace(character) or " " for character in left + right)
    return InputError(f"Formula, {line}character {len(before) + 1}: {problem}.\n    {excerpt}\n    {' ' * len(left)}^")
