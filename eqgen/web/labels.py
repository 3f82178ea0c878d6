"""The label of each parameter's control, by which the library's messages refer to it in the app."""

from typing import Any

LABELS = {
    "anchors": "Known values",
    "at_least": "At least",
    "at_most": "At most",
    "bias": "Bias",
    "compare": "Compare with",
    "constants": "Limits on constants",
    "current_rows": "Use the current row numbers",
    "decimal": "Decimal mark",
    "decreasing": "Falls",
    "define": "Defined columns",
    "delimiter": "Separator",
    "dimensionless": "Dimensionless groups only",
    "effort": "Effort",
    "encoding": "Encoding",
    "engine": "Engine",
    "form": "Form",
    "group": "Study column",
    "header_row": "Header row",
    "high_is_unsafe": "High values are unsafe",
    "increasing": "Rises",
    "inputs": "Role",
    "loss": "Errors",
    "match": "Match the safety of",
    "max_size": "Largest size",
    "nominal_ratio": "Mean/nominal",
    "operators": "Functions",
    "piecewise": "Branches in",
    "rename": "Symbol",
    "require": "Required",
    "scatter": "Scatter (COV)",
    "seed": "Seed",
    "sheet": "Sheet",
    "start": "Start from",
    "structure": "Structure",
    "target": "Target",
    "teacher": "Fit to",
    "time_limit": "Time limit (s)",
    "units": "Unit",
    "where": "Use only rows where",
}


def get_label(name: str) -> str:
    return LABELS.get(name, name.replace("_", " ").capitalize())


def format_label(name: str, value: Any = None) -> str:
    """Return the quoted label of the parameter `name`, with `value` if there is one. It is an `option_formatter`."""
    label = f"“{get_label(name)}”"
    if isinstance(value, dict):
        value = [f"{key}={item}" for key, item in value.items()]
    if isinstance(value, list | tuple):
        value = ", ".join(map(str, value))
    return label if value is None or value is True else f"{label} ({value})"
