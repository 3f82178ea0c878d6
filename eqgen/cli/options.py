"""Options that several commands share. A command takes a TypedDict of them as one keyword parameter."""

from pathlib import Path
from typing import Annotated, TypedDict

from typer import Argument, Option

Data = Annotated[
    str, Argument(metavar="DATA", help="A workbook, a text or Parquet file, or a bundled example such as 'concrete'.")
]

EQUATION_HELP = (
    "A formula, a reference's name or TOML file, or an equation.json (add @12 for its alternative of size 12)."
)
Equation = Annotated[str, Argument(metavar="EQUATION", help=EQUATION_HELP)]
HighIsUnsafe = Annotated[
    bool, Option("--high-is-unsafe", help="The target is a load or a demand, such as overtopping, not a resistance.")
]
Target = Annotated[str, Option("--target", metavar="COLUMN", help="The column to predict.")]
Inputs = Annotated[
    str | None, Option("--inputs", metavar="A,B", help="The columns to predict it from. Default: every measurement.")
]
Group = Annotated[
    str | None,
    Option("--group", metavar="COLUMN", help="The column that names each test's study, or 'none'. Default: found."),
]
Where = Annotated[str | None, Option("--where", metavar="CONDITION", help="Use only these tests: 'a/d > 2.5'.")]
Define = Annotated[
    list[str] | None, Option("--define", metavar="FORMULA", help="Add a column: 'r = a/d'. May be repeated.")
]
Ledger = Annotated[
    Path | None,
    Option("--ledger", metavar="FILE", help="Apply the exclusions and corrections of this study.toml."),
]
CurrentRows = Annotated[
    bool,
    Option("--current-rows", help="Where the ledger's row numbers are in doubt, they are the file's present ones."),
]

Seed = Annotated[
    int, Option("--seed", metavar="N", min=0, max=2**32 - 1, help="The same data and seed give the same result.")
]
Jobs = Annotated[int | None, Option("--jobs", metavar="N", min=1, help="How many cores to use. Default: all.")]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Send the folds to the Dask cluster at this address.")
]
Out = Annotated[Path | None, Option("--out", metavar="DIR", help="The directory for the results.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of text.")]


class Selection(TypedDict, total=False):
    """The fields of `DatasetOptions`, except `target`."""

    inputs: Inputs
    group: Group
    where: Where
    define: Define
    weights: Annotated[
        str | None, Option("--weights", metavar="COLUMN", help="The column of each test's weight in the fit.")
    ]


class Reading(TypedDict, total=False):
    """The fields of `ReadOptions`."""

    sheet: Annotated[str | None, Option("--sheet", metavar="NAME", help="The sheet of a workbook, by name or number.")]
    header_row: Annotated[
        int | None, Option("--header-row", metavar="N", help="The row that holds the headers, or 0 if there is none.")
    ]
    encoding: Annotated[str | None, Option("--encoding", metavar="NAME", help="A text file's encoding, such as gbk.")]
    delimiter: Annotated[
        str | None,
        Option("--delimiter", metavar="MARK", help="What separates a text file's columns: ';', 'tab', 'space'."),
    ]
    decimal: Annotated[str | None, Option("--decimal", metavar="MARK", help="The decimal mark: '.' or ','.")]
    units: Annotated[
        list[str] | None,
        Option("--unit", metavar="COLUMN=UNIT", help="State a unit: 'd=mm'. Converts nothing. May be repeated."),
    ]
    rename: Annotated[
        list[str] | None, Option("--rename", metavar="COLUMN=SYMBOL", help="Name a column: 'x1=d'. May be repeated.")
    ]
