"""Formats numbers for tables. It has no imports, so the command line can load it at startup."""


def format_statistic(value: float | None, format_spec: str = ".4g") -> str:
    """Return `value` in `format_spec`, or "-" for None. Large values get no decimals, or an exponent from 1e7."""
    if value is None:
        return "-"
    if format_spec == ".4g" and 1e4 <= abs(value) < 1e7:
        return f"{value:.0f}"
    return format(value, format_spec if format_spec == "d" or abs(value) < 1e7 else ".3g")
