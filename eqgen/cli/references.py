"""eqgen references: lists the built-in published equations, or shows one."""

from typing import Annotated

from typer import Argument

from eqgen.cli import options, printing

Name = Annotated[str | None, Argument(metavar="[NAME]", help="A reference to show in full, or your own TOML file.")]

_FOOTER = (
    'No standard was read in the original: "eqgen references NAME" says what each was checked against.\n'
    "Give a name to --equation or --compare. Your own go in a TOML file like these."
)


def references(name: Name = None, as_json: options.Json = False) -> None:
    """List the built-in code equations, or show one with its symbols, range and source."""
    from eqgen.evaluation.references import list_reference_names, reference
    from eqgen.reporting.renderers.console import format_equation_block, format_notes, format_table

    entries = list(map(reference, list_reference_names() if name is None else [name]))
    if as_json:
        printing.print_json({"references": [entry.to_dict() for entry in entries]})
    elif name is None:
        printing.print_blocks(format_table([(entry.name, entry.title) for entry in entries], "<"), _FOOTER)
    else:
        (entry,) = entries
        printing.print_blocks(
            format_equation_block(entry.equation, entry.title or entry.name),
            format_notes(filter(None, [entry.note, entry.checked])),
            (f"Source: {entry.source}\n" if entry.source else "") + f"File: {entry.path}",
        )
