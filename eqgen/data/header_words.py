"""Classifies a header by its words: does it name a publication, an identifier, a date or a remark?"""

# ruff: noqa: SIM905

import re
from enum import Enum, auto
from functools import lru_cache

from eqgen.data.headers import split_header
from eqgen.data.symbols import is_symbol

_GROUP_WORDS = (  # In order of priority.
    set(
        "study studies studie source sources reference references ref refs citation citations paper papers "
        "article publication publications literature literatur bibliography doi quelle referenz fuente fonte "
        "referencia référence réf riferimento lit literaturstelle cited refid kaynak источник 文献 参考文献 "
        "来源 数据来源 文献来源 出处 出典".split()
    ),
    set(
        "author authors researcher researchers investigator investigators experimenter autor autoren autores autore "
        "auteur auteurs автор 作者 研究者 著者".split()
    ),
    set("series serie programme programmes program programs campaign campaigns lab labs laboratory dataset".split()),
)
GROUP_RANK_COUNT = len(_GROUP_WORDS)
_UNAMBIGUOUS_GROUP_WORDS = {"study", "citation", "publication", "literature", *_GROUP_WORDS[1]}
_PROPERTY_WORDS = set("type kind class category method country quality".split())
_ID_WORDS = set("no nos nr nro nb num number numero número nummer id uid # key serial seq sequence".split())
_WEAK_ID_WORDS = set("code name label designation mark tag index idx order identifier count counter".split())
_ENTITY_WORDS = set(
    "specimen sample test beam slab column wall mix mixture run case experiment exp expt row record item serial "
    "sl sr entry observation obs trial data datapoint database dataset batch group report lfd versuch probe "
    "essai ensayo probeta prova ensaio".split()
)
_DATE_WORDS = set(
    "year years yr date published pubyear jahr erscheinungsjahr jaar datum año ano anno année fecha rok yıl år год "
    "年 年份 年代 日期 发表年份 연도".split()
)
_FILLER_WORDS = set(
    "data database db set test tests testing first main primary original experimental experiment research "
    "of and the from by with in as list title short full info group team pub report specimen specimens sample "
    "beam".split()
)
_COUNTED_WORDS = set("cycle day hour step storey story floor level layer ply pass blow mode harmonic".split())
_QUANTITY_WORDS = _COUNTED_WORDS | set(
    "count time age minute second week month year repetition iteration temperature angle depth distance density mass "
    "weight speed load force strength index ratio factor content zyklus zeit ciclo tiempo temps".split()
)
_AGE_WORDS = {"built", "construction", "constructed", "installation", "installed", "manufacture", "design"}
_REMARK_WORDS = set("note notes remark remarks comment comments url file filename journal page pages 备注".split())
_LOCATOR_WORDS = {"table", "figure", "fig"}
_CJK_IDENTIFIER = re.compile("序号|编号|番号|순번|번호|试件(?:符号|名称?|号)?$")


class HeaderKind(Enum):
    """The values must confirm a `DATE` or a `POSSIBLE_IDENTIFIER`: "Reynolds number" is a measurement."""

    IDENTIFIER = auto()
    POSSIBLE_IDENTIFIER = auto()
    DATE = auto()
    REMARK = auto()
    OTHER = auto()


@lru_cache(maxsize=4096)
def split_header_words(header: str) -> tuple[str, ...]:
    """Return the lower-case words of the label of `header`: "SpecimenI.D." gives ("specimen", "id")."""
    label = re.sub(r"(?i)\bn[°º]|№", " no ", split_header(header).label)
    label = re.sub(r"(?i)\bi\.d\b", "id", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label))
    return tuple(re.findall(r"[^\W_]+|#", label.lower()))


def rank_group_header(header: str, is_numeric: bool) -> int | None:
    """Return the priority of `header` as that of a group column, or None. "Aggregate source" is a property."""
    words = set(split_header_words(header))
    other_words = words.difference(*_GROUP_WORDS, _FILLER_WORDS, _ID_WORDS, _WEAK_ID_WORDS, _DATE_WORDS)
    if other_words and (is_numeric or other_words & _PROPERTY_WORDS or not words & _UNAMBIGUOUS_GROUP_WORDS):
        return None
    if is_numeric and words & {"sample", "specimen", "beam", "count"}:  # "Reference specimen" may be a measurement.
        return None
    return next((rank for rank, group_words in enumerate(_GROUP_WORDS) if words & group_words), None)


def may_be_quantity(header: str) -> bool:
    """Return whether `header` is a symbol, or has a word for something that is counted or measured."""
    words = {form for word in split_header_words(header) for form in (word, word.removesuffix("s"))}
    return is_symbol(split_header(header).label) or bool(words & (_QUANTITY_WORDS | _AGE_WORDS))


def has_only_identifier_words(header: str) -> bool:
    """Return True for "Test no.", and False for "Bolt number", which may be a count."""
    words = split_header_words(header)
    return "#" in words or len(words) <= 1 or set(words) <= _ENTITY_WORDS | _ID_WORDS | _WEAK_ID_WORDS


def classify_header(header: str) -> HeaderKind:
    words = split_header_words(header)
    distinct = set(words)
    if distinct & _DATE_WORDS and not distinct & _AGE_WORDS:
        return HeaderKind.DATE
    other_words = distinct - _ID_WORDS - _WEAK_ID_WORDS
    if _REMARK_WORDS.intersection(words[-1:]) or (other_words and other_words <= _REMARK_WORDS | _LOCATOR_WORDS):
        return HeaderKind.REMARK
    if _CJK_IDENTIFIER.search("".join(words)) or words in (("#",), ("serial",), ("s", "no")):
        return HeaderKind.IDENTIFIER
    if len(words) > 1 and words[-1] == "count":  # "Beam count"
        return HeaderKind.OTHER
    id_words = _ID_WORDS | _WEAK_ID_WORDS
    if distinct <= _ENTITY_WORDS | id_words | {"point"}:
        is_certain = len(words) > 1 and words[-1] in id_words and words[-2] in _ENTITY_WORDS
        return HeaderKind.IDENTIFIER if is_certain else HeaderKind.POSSIBLE_IDENTIFIER
    if re.fullmatch(
        rf"(?:{'|'.join(_ENTITY_WORDS)})(?:s|e?name|no|id|s?nummer|s?nr)|s ?n|n o|unnamed \d+", " ".join(words)
    ):
        return HeaderKind.POSSIBLE_IDENTIFIER
    # "No. of bars" and "Cycle number" count something.
    is_count = "of" in distinct or any(word.removesuffix("s") in _COUNTED_WORDS for word in words)
    has_id_word = (
        words[-1] in _ID_WORDS or words[0] in _ID_WORDS or bool(distinct & _ENTITY_WORDS and distinct & id_words)
    )
    return HeaderKind.POSSIBLE_IDENTIFIER if has_id_word and not is_count else HeaderKind.OTHER
