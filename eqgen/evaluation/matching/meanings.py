"""Compares the words in a column's headings with an input's meaning. An unknown word is a mismatch."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from eqgen.data.headers import split_header
from eqgen.evaluation.matching import vocabulary
from eqgen.evaluation.matching.vocabulary import GROUP_HEADING_WORDS, SPECIMEN_WORDS, SYNONYMS, Quantity
from eqgen.expressions import Variable, to_identifier
from eqgen.expressions.ast.names import GREEK_LETTER_NAMES, strip_underscores
from eqgen.units import read_unit

type Words = frozenset[str]

_CJK_RUN = re.compile("([\\u3040-\\u9fff\\uac00-\\ud7af]+)")
_PUNCTUATION = re.compile(r"[,;:=()\[\]（）［］【】，：]")
_QUALIFIER_START = re.compile(r"(?i)(?=\b(?:above|below|between|excluding|from|less|minus|not|under|without)\b)")
_SYNONYM = re.compile(rf"\b(?:{'|'.join(sorted(SYNONYMS, key=len, reverse=True))})\b")
_DIVISION = re.compile(r"(?i)/|\b(?:over|to)\b")
_PROSE_WORD = re.compile(rf"[^\W\d_]{{4,}}|(?i:(?=.*[aeio])[a-z]{{3}})|.*{_CJK_RUN.pattern}.*")


@dataclass(frozen=True)
class _Tokenizer:
    """Splits text into canonical words, omitting the `symbols` and `units` of the variables that are compared."""

    symbols: Collection[str]
    units: Collection[str]

    @classmethod
    def from_variables(cls, *variables: Variable) -> Self:
        return cls({strip_underscores(v.name) for v in variables}, {v.unit for v in variables if v.unit})

    def split_clauses(self, text: str) -> list[Words]:
        """Return the words of each clause of `text` that has any."""
        units = {*self.units, split_header(text).unit} - {""}
        clauses = []
        for part in _PUNCTUATION.split(_CJK_RUN.sub(r" \1 ", text)):
            if self._is_symbol(part) or _is_unit(part, units) or part.strip().isdecimal():
                continue
            for clause in _QUALIFIER_START.split(part):
                tokens = [token for token in clause.split() if not self._is_symbol(token)]
                clauses.append(_normalize_words(" ".join(token for token in tokens if not _is_unit(token, units))))
        return list(filter(None, clauses))

    def split_words(self, text: str) -> Words:
        return frozenset().union(*self.split_clauses(text))

    def _is_symbol(self, text: str) -> bool:
        return any(map(str.isalnum, text)) and strip_underscores(to_identifier(text.strip())) in self.symbols


def get_meanings(variable: Variable) -> list[str]:
    """Return the description and the header label of `variable`. Bare symbols are omitted."""
    tokenizer = _Tokenizer.from_variables(variable)
    texts = dict.fromkeys([variable.description, split_header(variable.header).label])
    return [text for text in texts if tokenizer.split_words(text) and _has_prose(text)]


def matches_meaning(variable: Variable, column: Variable, headings: Sequence[str]) -> bool:
    """Return whether `headings`, the texts over `column`, add no word to one of the meanings of `variable`."""
    tokenizer = _Tokenizer.from_variables(variable, column)
    meanings = get_meanings(variable)
    return not meanings or any(_matches_text(meaning, headings, tokenizer) for meaning in meanings)


def has_meaning_words(variable: Variable, column: Variable, headings: Sequence[str]) -> bool:
    """Return whether `headings` match a meaning of `variable` and contain all of its subject's words."""
    tokenizer = _Tokenizer.from_variables(variable)
    header_words = frozenset().union(*map(tokenizer.split_words, headings))
    subjects, context = _list_subjects(variable), _get_context_words(frozenset())
    is_stated = any(subject - context <= header_words for subject in subjects if subject & header_words)
    return is_stated and matches_meaning(variable, column, headings)


def is_never_percentage(variable: Variable) -> bool:
    """Return whether `variable` is a pure number that is never tabulated in %, such as a Reynolds number."""
    subjects = _list_subjects(variable)
    return any(quantity.is_never_percentage for subject in subjects for quantity in _find_quantities(subject))


def _list_subjects(variable: Variable) -> list[Words]:
    """Return the words of the first clause of each meaning of `variable`."""
    tokenizer = _Tokenizer.from_variables(variable)
    return [tokenizer.split_clauses(meaning)[0] for meaning in get_meanings(variable)]


def _matches_text(meaning: str, headings: Sequence[str], tokenizer: _Tokenizer) -> bool:
    if any(_is_reciprocal(meaning, heading, tokenizer) for heading in headings):
        return False
    # Later clauses may name other quantities, as in "effective depth, the overall depth less the cover".
    subject, meaning_words = next(iter(tokenizer.split_clauses(meaning)), frozenset()), tokenizer.split_words(meaning)
    context = _get_context_words(meaning_words)
    levels = [words - GROUP_HEADING_WORDS for words in map(tokenizer.split_words, headings)]
    subject, meaning_words = subject - GROUP_HEADING_WORDS, meaning_words - GROUP_HEADING_WORDS
    header_words = frozenset().union(*(words for words in levels if not words <= context))
    # Part of a meaning can name another quantity, as "bolt diameter" does for "bolt hole diameter".
    is_bare_noun = len(header_words) <= 1 and header_words <= subject & vocabulary.GENERIC_NOUNS
    if is_bare_noun or subject <= header_words <= meaning_words | context:
        return True
    if subject & {"frp", "bond"} and header_words & SPECIMEN_WORDS:  # The specimen is then the concrete block.
        return False
    # "Section depth" is the overall depth, so a specimen word is dropped only where an accepted wording remains.
    wordings = (wording for quantity in _find_quantities(subject) for wording in (*quantity.names, *quantity.aliases))
    return _matches_wording(header_words - SPECIMEN_WORDS, wordings)


def _get_context_words(meaning_words: Words) -> Words:
    """Return the words for what was tested that cannot contradict `meaning_words`."""
    members = () if meaning_words & vocabulary.MEMBER_WORDS else ("beam", "slab")
    materials = () if meaning_words & vocabulary.REINFORCEMENT_WORDS else ("concrete",)
    return SPECIMEN_WORDS.union(members, materials)


def _find_quantities(subject: Words) -> list[Quantity]:
    return [
        quantity for quantity in vocabulary.QUANTITIES if _matches_wording(subject - SPECIMEN_WORDS, quantity.names)
    ]


def _matches_wording(words: Words, wordings: Iterable[str]) -> bool:
    for wording in wordings:
        choices = [set(choice.split("|")) for choice in wording.partition("(")[0].split()]
        if all(words & choice for choice in choices) and words <= set(re.findall(r"\w+", wording)):
            return True
    return False


def _is_reciprocal(meaning: str, heading: str, tokenizer: _Tokenizer) -> bool:
    """Return whether both texts are quotients of the same words, with numerator and denominator exchanged."""
    meaning_parts, heading_parts = (
        [tokenizer.split_words(part) - {"ratio"} for part in _DIVISION.split(text, maxsplit=1)]
        for text in (meaning, heading)
    )
    if len(meaning_parts) < 2 or len(heading_parts) < 2:
        return False
    numerator, denominator = meaning_parts
    return bool(heading_parts[0] & (denominator - numerator) and heading_parts[1] & (numerator - denominator))


def _normalize_words(text: str) -> Words:
    """Return the words in lower case and in the singular, with synonyms replaced and stop words removed."""
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", text)
    text = _SYNONYM.sub(lambda match: SYNONYMS[match[0]], " ".join(re.findall(r"[^\W_]+", text.casefold())))
    words = {re.sub(r"(?<=\w{2}[^su])s$", "", word) for word in text.split()}
    return frozenset(words) - vocabulary.STOP_WORDS


def _is_unit(text: str, units: Collection[str]) -> bool:
    """Return whether `text` is a unit of the same kind as one of `units`. "Bar" over a length is a word."""
    unit = read_unit(text)
    if unit.label in units and unit.label != "-":
        return True
    is_word = unit.label == "-" and text.strip().lower() == "ratio"
    return not is_word and unit.dimensions is not None and unit.dimensions in {read_unit(u).dimensions for u in units}


def _has_prose(text: str) -> bool:
    """Return whether `text` has a word, rather than only symbols such as "fck", "a/d" or "rho_l"."""
    return any(token not in GREEK_LETTER_NAMES and _PROSE_WORD.fullmatch(token) for token in re.findall(r"\w+", text))
