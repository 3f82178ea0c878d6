"""The strings that are accepted as units.

pint alone would read `kNm` as a yarn count, `C` as a coulomb and `a/d` as 365.25, so it receives only these labels.
"""

# ruff: noqa: SIM905

# `ton` (three sizes) and `cal` (more often "calculated") are omitted on purpose.
_LABELS_BY_QUANTITY = """
    m nm µm mm cm dm km in ft yd mile   ha   L mL µL   g µg mg kg Mg tonne slug oz lb
    s ns µs ms min h day week month year   Hz kHz MHz GHz rpm   mph knot   cP   cSt
    N mN kN MN GN lbf kip gf kgf tf   plf klf   Pa mPa hPa kPa MPa GPa bar mbar atm mmHg psi ksi psf ksf   pcf
    J mJ kJ MJ GJ Wh kWh MWh eV keV MeV Btu kcal   W mW kW MW GW hp   K °C °F   mol mmol kmol
    A mA kA   V mV kV   ohm   siemens   coulomb   farad   henry   weber   tesla   rad mrad deg % ‰ ppm µε
"""
UNIT_LABELS = _LABELS_BY_QUANTITY.split()
OFFSET_SCALES = {"°C", "°F"}

# Each label, with its alternative spellings.
_SYNONYMS = {
    "µm": "um micron microns",
    "mm": "millimetre millimetres millimeter millimeters",
    "cm": "centimetre centimetres centimeter centimeters",
    "m": "metre metres meter meters",
    "in": 'inch inches "',
    "ft": "foot feet",
    "L": "l litre litres liter liters",
    "tonne": "tonnes",
    "lb": "lbs",
    "s": "sec secs second seconds",
    "min": "mins minute minutes",
    "h": "hr hrs hour hours",
    "day": "days",
    "week": "weeks",
    "month": "months",
    "year": "years yr yrs",
    "N": "newton newtons",
    "kip": "kips",
    "K": "kelvin",
    "°C": "C oC degC celsius",
    "°F": "F oF degF fahrenheit",
    "ohm": "Ω ohms",
    "%": "percent pct wt% %wt vol% %vol",
    "deg": "° degree degrees",
    "rad": "radian radians",
    "µε": "µe ue microstrain microstrains µstrain",
    "kN*m": "kNm",
    "kN*mm": "kNmm",
    "MN*m": "MNm",
    "N*m": "Nm",
    "N*mm": "Nmm",
    "Pa*s": "Pas",
    "mPa*s": "mPas",
    "m*K": "mK",
    "kg*K": "kgK",
    "cm^3": "cc",
}

# pint's expression for each label that it does not define, or defines as another unit.
PINT_NAMES = {
    "°C": "degC",
    "°F": "degF",
    "%": "percent",
    "‰": "permille",
    "µε": "ppm",
    "in": "inch",
    "psf": "(lbf/ft**2)",
    "ksf": "(kip/ft**2)",
    "pcf": "(lbf/ft**3)",
    "plf": "(lbf/ft)",
    "klf": "(kip/ft)",
}

LABELS = {label: label for label in UNIT_LABELS}
LABELS |= {word: label for label, words in _SYNONYMS.items() for word in words.split()}

# Matching ignores case, except where it would turn one real unit into another.
_CASE_SENSITIVE = {"mN", "mPa", "mPas", "mJ", "mW", "MW", "Mg", "nm", "Nm", "mA", "mV", "ms", "mK"}
LOWERCASE_LABELS = {
    word.lower(): label for word, label in LABELS.items() if len(word) > 1 and word not in _CASE_SENSITIVE
} | {"mw": "MW"}
del LOWERCASE_LABELS["mn"], LOWERCASE_LABELS["of"]

# Letters that are units only in these combinations: elsewhere they are symbols, as in L/d.
FULL_TEXT_SYNONYMS = {
    "d": "day",
    "m/d": "m/day",
    "mm/d": "mm/day",
    "m3/d": "m3/day",
    "t/m3": "tonne/m3",
    "t/m2": "tf/m2",
}
FULL_TEXT_SYNONYMS |= {"ms-1": "m/s", "ms-2": "m/s2"}  # Not per millisecond.

# Ratios of symbols that happen to be spelled like units: water/cement, span/height.
SYMBOL_RATIOS = set("W/C S/C A/C L/h l/h h/L h/l s/h h/s V/A A/V L/W W/L V/N N/V".split())

PURE_NUMBERS = {"-", "--", "/", "1", "dimensionless", "unitless", "none", "ratio", "fraction"}

# Units without dimensions to analyse. They are listed so that parentheses around them are recognised as a unit.
OPAQUE_UNITS = set("db dba db(a) blows cycles ton tons t count counts pcs ntu hv hb hrc usd eur gbp $ € £".split())
