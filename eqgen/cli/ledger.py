"""eqgen ledger: lists, adds and removes the entries of a study's ledger."""

from pathlib import Path
from typing import Annotated, Any, TypedDict

from typer import Argument, Option

from eqgen.cli import options, printing
from eqgen.core.errors import InputError

_CORRECT_HELP = "Correct cells: '41: f_c=30', or '41-48: f_c=f_c/145'. May be repeated."


class _Additions(TypedDict, total=False):
    rows: Annotated[
        list[str] | None, Option("--exclude", metavar="ROWS", help="Exclude these rows of the file: 14,20-23.")
    ]
    studies: Annotated[
        list[str] | None, Option("--exclude-study", metavar="LABEL", help="Exclude a study. May be repeated.")
    ]
    conditions: Annotated[
        list[str] | None,
        Option(
            "--exclude-where", metavar="CONDITION", help="Exclude the tests of which this is true. May be repeated."
        ),
    ]
    repeats: Annotated[bool | None, Option("--exclude-repeats", help="Keep only the first listing of each test.")]
    corrections: Annotated[list[str] | None, Option("--correct", metavar="'ROWS: COLUMN=VALUE'", help=_CORRECT_HELP)]
    aliases: Annotated[
        list[str] | None,
        Option("--alias", metavar="LABEL=OTHER", help="Count a study as part of another. May be repeated."),
    ]


def ledger(
    path: Annotated[Path, Argument(metavar="STUDY.toml", help="The file that fit, train or trends wrote.")],
    *,
    additions: _Additions,
    reason: Annotated[str, Option("--reason", metavar="TEXT", help="Why. Every new entry needs one.")] = "",
    remove: Annotated[
        list[int] | None, Option("--remove", metavar="N", help="Remove the entry with this number. May be repeated.")
    ] = None,
    current_rows: options.CurrentRows = False,
    as_json: options.Json = False,
) -> None:
    """List, add and remove a study's exclusions and corrections. The data file is never changed."""
    from eqgen.reporting.reports.ledger import format_console, list_records
    from eqgen.workflows.ledger import editing

    if additions and remove:
        raise InputError("--remove cannot be given with new entries. Use one command for each.")
    if additions and not reason.strip():
        raise InputError('A new entry needs a reason that a checker can follow, as in --reason "Failed in bond".')
    if reason and not additions:
        raise InputError("--reason has no new entry. Say which tests it is for, as in --exclude 14.")
    if additions or (current_rows and not remove):  # Confirmed rows are locked even if there is no new entry.
        editing.add_entries(path, _build_entries(additions, reason), accept_current=current_rows)
    if remove:
        editing.remove_entries(path, remove)
        printing.print_progress(f"Removed from {path}: {', '.join(f'entry {number}' for number in remove)}.")
    entries = editing.list_entries(path, accept_current=current_rows)
    if as_json:
        printing.print_json({"entries": list_records(entries)})
    else:
        printing.print_blocks(*format_console(entries, path, is_changed=bool(additions or remove)))


def _build_entries(additions: _Additions, reason: str) -> dict[str, list[dict[str, Any]]]:
    from eqgen.core.config import parse_assignments

    rows = _parse_rows(",".join(additions.get("rows") or ()))
    exclusions: list[dict[str, Any]] = [{"rows": rows}] if additions.get("rows") else []
    exclusions += [{"study": label} for label in additions.get("studies") or ()]
    exclusions += [{"where": condition} for condition in additions.get("conditions") or ()]
    exclusions += [{"repeats": True}] if additions.get("repeats") else []
    aliases = parse_assignments(additions.get("aliases"), '--alias "Series B=Series A"')
    records = {
        "exclude": exclusions,
        "correct": list(map(_parse_correction, additions.get("corrections") or ())),
        "alias": [{"study": label, "same_as": other} for label, other in aliases.items()],
    }
    return {kind: [entry | {"reason": reason} for entry in entries] for kind, entries in records.items()}


def _parse_rows(text: str) -> list[int | str]:
    return [int(span) if span.isdecimal() and len(span) < 10 else span for span in map(str.strip, text.split(","))]


def _parse_correction(text: str) -> dict[str, Any]:
    rows, _, assignment = text.partition(":")
    column, separator, value = map(str.strip, assignment.partition("="))
    if not column or not separator:
        raise InputError(f'"{text}" needs rows, ":", a column, "=" and a value, as in --correct "41: f_c=30".')
    return {"rows": _parse_rows(rows), "column": column, "new": value}
