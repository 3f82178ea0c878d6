"""Normalizes text labels, so that one category level or one group has one spelling."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from eqgen.data.cells import Cells

MAX_DISTINCT_FRACTION = 0.75
"""With more distinct labels per row than this, a column identifies rows and not groups."""

_SYNONYMS = re.compile(r"(?<![^\W_])(?:(and|und)|and others)(?![^\W_])(?! others)")
# Signs and separators are kept where they carry meaning: 1.5 and 15, A- and A+, X and X', -45 and 45.
_KEY_TOKEN = re.compile(r"\d+(?:\.\d+)?|[^\W\d_]+|(?<![\w.)\]])-(?=\d)|-$|(?<=^\w)'+$|[^\w\s*†.,;:/\\()\[\]'’\"“”‐–—-]")
_CITATION_PREFIX = re.compile(
    r"(?:\S*\d\S*[\s,;:(/–-]+(?=[^\W\d_]))?"  # The specimen's name may come first.
    r"(?P<citation>[^\W\d_]\D{0,3}[^\W\d_]\D{0,150}?(?:(?:19|20)\d\d(?:[a-z](?![^\W_]))?(?!\d)|\[\d+\]))"
)
_UNDATED_CITATION = re.compile(r"(?P<citation>\D{2,150}?\bet al\b\.?)")
_NAME_PREFIX = re.compile(r"(.*?[^\W\d_]{2}\.?)(?:\s*[,;:/(#_–-]\s*|\s+)[^\s,;:/_–-]*\d")
_SPECIMEN_NAME = re.compile(r"(?=.*\d)(?=.*(?:[^\W\d_]|#)).{1,24}")
_MAX_ROWS_PER_SPECIMEN = 3


def compute_label_key(label: str) -> str:
    """Return a key that ignores case, accents, spacing and punctuation: "Li & Wu (2004)" matches "LI AND WU 2004"."""
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", label.casefold()))
    text = _SYNONYMS.sub(lambda match: "&" if match[1] else "et al", re.sub("[’′]", "'", text.replace("−", "-")))
    tokens = _KEY_TOKEN.findall(re.sub(r"(?<=\d),(?=\d)", ".", text))
    return "".join(f"<{token}>" if token[0].isdigit() else token for token in tokens) or label


def unify_spellings(labels: Cells) -> Cells:
    """Return `labels` with each replaced by the most frequent spelling that has its key."""
    counts = Counter(labels.tolist())
    spellings: dict[str, str] = {}
    # Ties must not depend on the order of the rows.
    ranked = sorted(counts, key=lambda label: (-counts[label], label.isupper(), label))
    return _replace_labels(labels, {label: spellings.setdefault(compute_label_key(label), label) for label in ranked})


def normalize_group_labels(labels: Cells) -> Cells:
    """Return `labels` in unified spellings, without specimens' names: "Kani (1967), B3" becomes "Kani (1967)"."""
    labels = unify_spellings(_replace_labels(labels, _find_citations(Counter(labels.tolist()))))
    if len(distinct := set(labels.tolist())) <= MAX_DISTINCT_FRACTION * len(labels):
        return labels
    names = {label: match[1] for label in distinct if (match := _NAME_PREFIX.match(label[:200]))}
    stripped = unify_spellings(_replace_labels(labels, names))
    return stripped if 2 <= len(set(stripped)) <= len(labels) / 2 else labels


def list_replacements(old_labels: Cells, new_labels: Cells) -> list[tuple[str, str]]:
    """Return each distinct pair of an old label and a different new one."""
    is_changed = old_labels != new_labels
    return list(dict(zip(old_labels[is_changed], new_labels[is_changed], strict=True)).items())


def _find_citations(counts: Mapping[str, int]) -> dict[str, str]:
    """Return the citation in each label that shares it with others and differs from them by a specimen's name."""
    matches_by_key: defaultdict[str, dict[str, re.Match[str]]] = defaultdict(dict)
    for label in counts:
        if match := _CITATION_PREFIX.match(label[:200]) or _UNDATED_CITATION.match(label[:200]):
            matches_by_key[compute_label_key(match["citation"])][label] = match
    citations = {}
    for matches in matches_by_key.values():
        remainders = {label: label.replace(match["citation"], "") for label, match in matches.items()}
        if len(set(map(compute_label_key, matches))) < 2:
            continue
        has_few_rows = sum(counts[label] for label in matches) <= _MAX_ROWS_PER_SPECIMEN * len(matches)
        if has_few_rows or 2 * sum(bool(_SPECIMEN_NAME.fullmatch(text)) for text in remainders.values()) > len(matches):
            for label, match in matches.items():
                citation = match["citation"]
                citations[label] = citation + ")" * (citation.count("(") - citation.count(")"))
    return citations


def _replace_labels(labels: Cells, replacements: Mapping[str, str]) -> Cells:
    if all(old == new for old, new in replacements.items()):
        return labels
    return np.array([replacements.get(label, label) for label in labels], dtype=object)
