"""Converts a user's labels to identifiers and to LaTeX symbols."""

import keyword
import re
import unicodedata
from itertools import accumulate

from anyascii import anyascii

from eqgen.core.errors import InputError
from eqgen.expressions.ast.nodes import Variable

_GREEK_LETTERS = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρςστυφχψω"
}
_GREEK_LETTERS |= {letter: _GREEK_LETTERS[letter.lower()].capitalize() for letter in "ΓΔΘΛΞΠΣΥΦΨΩ"}
GREEK_LETTER_NAMES = frozenset(_GREEK_LETTERS.values())

_LATEX_ESCAPES = {character: "\\" + character for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "°": r"\ensuremath{^\circ}",
    "·": r"\ensuremath{\cdot}",
    "²": r"\ensuremath{^2}",
    "³": r"\ensuremath{^3}",
    "µ": r"\ensuremath{\mu}",
    "℃": r"\ensuremath{^\circ}C",
    **{letter: rf"\ensuremath{{\{name}}}" for letter, name in _GREEK_LETTERS.items()},
}
_LATEX_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|\^\^|.", re.DOTALL)
_ALLOWED_CHARACTER = re.compile(r"[-A-Za-z0-9_^{}',.()/+* ]")
_ALLOWED_COMMANDS = GREEK_LETTER_NAMES | {
    *("varepsilon", "varphi", "vartheta", "varrho", "varsigma", "varpi", "ell", "infty", "prime", "circ", "star"),
    *("perp", "parallel", "min", "max", "lim", "sup", "inf", "mathrm", "mathit", "mathbf", "mathcal", "text"),
    *("bar", "overline", "hat", "tilde", "dot", "ddot", "vec", "%", ",", " "),
}


def to_identifier(label: str) -> str:
    """Return an ASCII name that formulas and Python accept: `f'c` gives `fc`, `λ` `lambda_`, `a/d` `a_d`."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", label):
        words = re.findall(r"[A-Za-z0-9]+", re.sub("['`]", "", _transliterate(label)))
        label = "_".join(words if words and words[0][0].isalpha() else ["x", *words])
    return label + "_" if keyword.iskeyword(label) else label


def strip_underscores(name: str) -> str:
    """Return the key by which a column matches an input: fck and f_ck are one symbol."""
    return name.replace("_", "")


def to_latex_symbol(label: str) -> str:
    r"""Return math-mode LaTeX for `label`: `rho_l` gives `\rho_{l}`, `f_cc` `f_{\mathrm{cc}}`, `W/B` `(W/B)`."""
    parts = label.split("/")
    if len(parts) > 1 and all(part.strip() for part in parts):
        # Parenthesized, so that an exponent or an adjacent factor applies to the whole ratio.
        return "(" + "/".join(map(to_latex_symbol, parts)) + ")"
    ascii_label = _transliterate(label)
    words = re.findall(r"[A-Za-z0-9]+", ascii_label) or ["x"]
    if match := re.fullmatch(r"([A-Za-z]+)([0-9]+)", words[0]):
        words[:1] = match.groups()
    base, *subscripts = words
    if len(base) > 3 and base not in GREEK_LETTER_NAMES and " " in label.strip():
        return r"\mathrm{" + r"\ ".join(words) + "}"
    subscript = "_{" + ",".join(map(_format_latex_word, subscripts)) + "}" if subscripts else ""
    return _format_latex_word(base) + ("'" if "'" in ascii_label else "") + subscript


def get_latex_symbol(variable: Variable) -> str:
    """Return `variable.latex`, or the symbol for its name. Files are untrusted, so only listed commands are allowed."""
    tokens = _LATEX_TOKEN.findall(variable.latex)
    prefix = f'The LaTeX for {variable.name}, "{variable.latex}",'
    for token in tokens:
        if not (token[1:] in _ALLOWED_COMMANDS if token.startswith("\\") else _ALLOWED_CHARACTER.fullmatch(token)):
            raise InputError(
                f'{prefix} has "{token}", which a symbol cannot hold. '
                r"Use letters, digits, subscripts, Greek letters and accents, without $: \bar{\sigma}_{\mathrm{cp}}."
            )
    depths = list(accumulate((token == "{") - (token == "}") for token in tokens))
    if depths and (min(depths) < 0 or depths[-1] or tokens[-1] in ("_", "^")):
        raise InputError(f"{prefix} is incomplete. Check its braces.")
    return variable.latex or to_latex_symbol(variable.name)


def escape_latex(text: str) -> str:
    """Return `text` as escaped text-mode LaTeX, in ASCII so that every engine and font can typeset it."""
    text = "".join(character if character in _LATEX_ESCAPES else anyascii(character) for character in text)
    return "".join(_LATEX_ESCAPES.get(character, character) for character in collapse_whitespace(text))


def collapse_whitespace(text: str) -> str:
    """Return `text` with each run of line breaks, control characters and spaces replaced by one space."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())


def _transliterate(label: str) -> str:
    """Return `label` in ASCII, with the name of each Greek letter between underscores."""
    letters = unicodedata.normalize("NFKC", re.sub("[’′`´]", "'", label).replace("∆", "Δ"))
    return anyascii("".join(f"_{name}_" if (name := _GREEK_LETTERS.get(letter)) else letter for letter in letters))


def _format_latex_word(word: str) -> str:
    if word in GREEK_LETTER_NAMES:
        return "\\" + word
    return word if len(word) == 1 or word.isdigit() else rf"\mathrm{{{word}}}"
