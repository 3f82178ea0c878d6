"""Finds a unit that ends a header without brackets, as in `d_mm` and `Depth, mm`."""

# ruff: noqa: SIM905

import re

from eqgen.data.symbols import FUNCTION_NAME, is_symbol
from eqgen.expressions import to_identifier
from eqgen.units import read_unit

_UNAMBIGUOUS_UNITS = set("mm mm2 mm3 mm4 cm2 kN KN kNm kPa MPa Mpa mpa GPa Gpa gpa ksi kip kips".split())
_DELIMITED_UNITS = set("cm km kg psi m2 m3 m/s m3/s kg/m3 g/cm3 N/mm2 kN/m kN/m2 kN/m3 kN/mm".split())
"""Units only after a comma or "in": f_cm is a mean strength, and k_psi a factor."""
_MAX_LABEL_LENGTH = 200
_SUFFIX = re.compile(r"(?P<stem>.*?[^\s,_/])(?P<separator>, ?| in | ?/ ?|[ _])(?P<unit>[^\s,_]{2,6})")
_UNIT_PART = re.compile(r"(?<![^\W_])(?:\d+|N|J|(?i:per|kg|lbf?|kips?|knm?|nm|[kmg]pa|[cm]m[234]?))$")
"""The end of a stem that belongs with the suffix, as in k_kN_mm and "Settlement at 100 kPa"."""
_FUNCTION = re.compile(rf"(?i:{FUNCTION_NAME}|inv)(?![a-z])")


def split_unit_suffix(label: str) -> tuple[str, str]:
    """Return `label` without its unit and that unit, or `label` and "" unless the suffix is certainly the unit."""
    if len(label) > _MAX_LABEL_LENGTH or not (match := _SUFFIX.fullmatch(label)):
        return label, ""
    stem, separator, text = match["stem"], match["separator"].strip(), match["unit"]
    text = text.replace("²", "2").replace("³", "3")
    text = text if text.isascii() else "/".join(map(to_identifier, text.split("/")))  # Cyrillic is transliterated.
    if text not in _UNAMBIGUOUS_UNITS and not (separator in (",", "in") and text in _DELIMITED_UNITS):
        return label, ""
    is_compound = separator not in (",", "in") and _UNIT_PART.search(stem) and (stem, text[0]) != ("N", "k")
    if is_compound or _FUNCTION.match(stem) or (separator == "/" and not is_symbol(stem)):
        return label, ""
    return stem, read_unit(text).label
