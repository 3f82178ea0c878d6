"""The command line: it parses arguments, calls the library and prints."""

import atexit
import gc
import sys

import typer

from eqgen.cli import web
from eqgen.cli.calibrate import calibrate
from eqgen.cli.check import check
from eqgen.cli.convert import convert
from eqgen.cli.describe import describe
from eqgen.cli.explain import explain
from eqgen.cli.export import export
from eqgen.cli.fit import fit
from eqgen.cli.inspect import inspect
from eqgen.cli.ledger import ledger
from eqgen.cli.option_groups import expand_option_groups
from eqgen.cli.predict import predict
from eqgen.cli.references import references
from eqgen.cli.refine import refine
from eqgen.cli.run import run
from eqgen.cli.spelling import format_flag
from eqgen.cli.sweep import sweep
from eqgen.cli.train import train
from eqgen.cli.trends import trends
from eqgen.core.errors import InputError, describe_memory_failure
from eqgen.core.options import option_formatter

_MEMORY_REMEDY = (
    "Close other programs, use fewer rows or inputs, or pass --jobs 1 to fit, ledger, run, train or check, "
    "since each job needs its own memory."
)

app = typer.Typer(
    help="Turn a table of engineering tests into a design equation.",
    epilog="""Start with "eqgen inspect FILE". In Windows' Command Prompt, quote with " where an example has '.""",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Plain help starts faster, and units in brackets are not markup.
)
for _command in (
    web.app,
    inspect,
    describe,
    fit,
    ledger,
    run,
    train,
    explain,
    check,
    refine,
    calibrate,
    predict,
    export,
    convert,
    sweep,
    trends,
    references,
):
    # By default, the list of commands truncates each summary.
    app.command(short_help=str(_command.__doc__).splitlines()[0])(expand_option_groups(_command))


@app.callback()
def _use_flag_spelling(context: typer.Context) -> None:
    context.with_resource(option_formatter.set(format_flag))


def main() -> None:
    gc.set_threshold(100_000)  # By default, collecting takes a sixth of the time that the libraries take to load.
    atexit.register(gc.freeze)  # Collecting the libraries' objects at exit would keep Ctrl-C waiting.
    try:
        app(windows_expand_args=False)  # Formulas and file names contain *, ?, [ ] and %.
    except Exception as error:
        if description := describe_memory_failure(error):
            print(f"Error: {description} {_MEMORY_REMEDY}", file=sys.stderr)
            sys.exit(1)
        if not isinstance(error, InputError):
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
