"""Derives a column's symbol from the label of its header: the one that the label gives, or an abbreviation."""

# ruff: noqa: SIM905

import re
from itertools import pairwise

from eqgen.expressions import to_identifier
from eqgen.expressions.ast.names import GREEK_LETTER_NAMES
from eqgen.units import read_unit

MAX_SYMBOL_LENGTH = 12
BRACKETS = re.compile(r"\[([^\[\]]*)\]|\(((?:[^()]|\([^()]*\))*)\)")
FUNCTION_NAME = r"(?:ln|lg|log(?:_?(?:10|2|e))?|sqrt|cbrt|√|(?:arc|a)?(?:sin|cos|tan|cot)h?)"

_STOP_WORDS = {"a", "an", "and", "at", "by", "for", "in", "of", "on", "per", "the", "to"}
_OPERATOR_WORD = re.compile(
    rf"{FUNCTION_NAME}|exp|abs|delta|max|min|mean|avg|std|over|times|vs|[-+*/×÷]", re.IGNORECASE
)
_SHORT_WORDS = _STOP_WORDS | set(
    "is it no nr nb or up vs yr wt id de la le du el en im all and any arm ash avg agg dry end fly ply std str".split()
)
_CLASS_WORDS = {"type", "class", "grade", "mode", "zone", "group", "series", "stage", "phase"}
_SYMBOL = re.compile(
    r"[^\W\d_](?:['′`’]?[^\W_]?['′`’]?|[^\W\d_]{0,2}\d{1,3}[a-z]?|[a-z]{0,4}[_/'′`’,][\w,/]{1,7}"
    r"|(?:max|min|exp|test|ult|eff|cal|calc|pred|cu|cube|cyl|yield|peak|crit)\d?)"
    r"|[A-Zb-df-hj-np-tv-z][b-df-hj-np-tv-z]{2}"
)
_DELIMITED_SUFFIX = re.compile(r".{4,}?[,:] ?([^\W\d]\S{0,5})")


def is_symbol(token: str) -> bool:
    """Return whether `token` is written as a symbol, such as d50, f'c, Asw or Vexp, and is not a word."""
    if token in GREEK_LETTER_NAMES or re.fullmatch(r"[α-ωΑ-Ω][!-~]{0,6}", token):
        return True
    is_word = len(token) > 1 and (token.lower() in _SHORT_WORDS or re.fullmatch(r"[a-z]+/[a-z]{4,}", token.lower()))
    return not is_word and token[:1].isascii() and bool(_SYMBOL.fullmatch(token))


def find_symbol(label: str) -> str | None:
    """Return the symbol that `label` gives beside a description: in parentheses, or else last, first or alone."""
    if " " in label and (match := _DELIMITED_SUFFIX.fullmatch(label)):
        return match[1]
    words = [word.strip(",:;") for word in BRACKETS.sub(" ", label).split()]
    descriptions = [word for word in words if re.search(r"[^\W\d_]{3}|[^ -~]{3}", word) and not is_symbol(word)]
    if all(map(_OPERATOR_WORD.fullmatch, descriptions)) or re.fullmatch(FUNCTION_NAME, words[0].lower()):
        return None
    if parenthesized := [text for _, text in BRACKETS.findall(label) if is_symbol(text)]:
        return parenthesized[-1]
    # A short label such as "Hm0 deep" is a symbol as a whole, and a first "A" is an article.
    last = len(words) - 1
    indices = [
        index
        for index, (previous, word) in enumerate(pairwise(["", *words]))
        if is_symbol(word) and not _is_qualifier(previous, word)
        if index == last or (word not in ("a", "A") and len(label) > MAX_SYMBOL_LENGTH)
    ]
    if last in indices:
        return words[last]
    return words[indices[0]] if 0 in indices or len(indices) == 1 else None


def abbreviate_label(label: str) -> str:
    """Return the words of `label`, or their initials if the words are too long."""
    if " " not in label or len(to_identifier(label)) <= MAX_SYMBOL_LENGTH:
        return label
    words = re.findall(r"[^\W_]+", BRACKETS.sub(" ", label)) or re.findall(r"[^\W_]+", label)
    if len(words) == 1 or len("_".join(words)) <= MAX_SYMBOL_LENGTH:
        return " ".join(words)
    initials = [word if word.isdigit() else word[0].upper() for word in words if word.lower() not in _STOP_WORDS]
    return "".join(sorted(initials[:8], key=str.isdigit)) or label


def _is_qualifier(previous: str, word: str) -> bool:
    """Return whether the symbol-like `word` is not the column's symbol, as in "Drift at Vmax" and "Load kN"."""
    if (previous.isdecimal() and word in ("d", "h", "s", "C")) or (previous.lower() in _CLASS_WORDS and word.isupper()):
        return True  # "28 d strength" and "Type I cement"
    is_unit = (len(word) > 1 or word == "m") and read_unit(word).label == word and read_unit(word).is_known
    return is_unit or previous.lower() in _STOP_WORDS or bool(_OPERATOR_WORD.fullmatch(previous))
