"""Runs a study for `fit`, `train`, `trends` and `run`: reads its table, runs its workflow, saves and prints."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from eqgen.cli import printing
from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.export import check_writable
from eqgen.expressions import to_identifier
from eqgen.expressions.json_files import write_text_atomically
from eqgen.parallel.context import RunContext
from eqgen.reporting.files import list_report_file_names
from eqgen.workflows.ledger.cleaning import clean_table, load_ledger
from eqgen.workflows.ledger.editing import read_study_table
from eqgen.workflows.ledger.resolution import ResolvedLedger
from eqgen.workflows.study_file import STUDY_FILE, FitConfig, StudyConfig, TrainOptions, read_study_command


def run_study(
    config: StudyConfig,
    context: RunContext,
    directory: Path | None,
    as_json: bool,
    writes_study_file: bool = True,
    ledger_file: Path | None = None,
) -> None:
    """`directory` defaults to one under reports/ that is named after the data. `ledger_file` replaces the ledger."""
    assert config.data is not None
    table = read_study_table(config)
    suffix = {"fit": to_identifier(config.dataset_options.target), "train": "surrogates", "trends": "trends"}
    directory = directory or Path("reports", f"{config.data.stem}-{suffix[config.command]}")
    config = replace(config, data=table.source)
    if ledger_file:
        table, ledger = load_ledger(table, ledger_file, config.accepts_current_rows)
        config = replace(config, ledger=ledger, path=None)

    def check_directory(file_names: Iterable[str]) -> None:
        """Raise InputError, before the work starts, if saving would overwrite anything but earlier results."""
        sources = [*config.sources, *filter(None, [ledger_file])]
        check_writable(directory, [*file_names, *[STUDY_FILE] * writes_study_file], sources)
        path = directory / STUDY_FILE
        if writes_study_file and path.exists() and (command := read_study_command(path)) != config.command:
            raise InputError(
                f"{directory} holds a study by eqgen {command}, which would be lost. "
                f"Give another {format_option('directory')}."
            )

    # Each branch imports only its own workflow, which takes seconds.
    if isinstance(config, FitConfig):
        from eqgen.reporting.reports import fit
        from eqgen.workflows.fit.run import run_fit

        check_directory([*fit.RESULT_FILES, *list_report_file_names(directory, "fit")])
        if config.paper:
            from eqgen.reporting.reports import paper
            from eqgen.workflows.paper import load_paper_surrogates, run_paper

            definitions = load_paper_surrogates(config.paper)
        result = run_fit(table, config, context)
        paths = fit.save_result(result, directory, writes_study_file, context)
        if config.paper:
            results = run_paper(result, definitions, config.paper.vary, context)
            paths += paper.save_result(results, directory, context)
            return printing.print_result(results, paper.format_console, paths, as_json)
        return printing.print_result(result, fit.format_console, paths, as_json)
    resolved = ResolvedLedger.resolve(config, table)
    config, table = replace(config, ledger=resolved.ledger), replace(table, notes=(*table.notes, *resolved.notes))
    table = clean_table(table, resolved.ledger.to_toml(), config.dataset_options)
    study_file = {STUDY_FILE: config.to_toml(directory)} if writes_study_file else {}
    lock = resolved.format_lock_file(directory, None if writes_study_file else config.path) if config.ledger else {}

    def save_lock() -> list[Path]:
        for name, text in lock.items():  # Apart from the other outputs, because `eqgen ledger` also writes it.
            write_text_atomically(directory / name, text)
        return [directory / name for name in lock]

    if isinstance(config.options, TrainOptions):
        from eqgen.reporting.reports import train
        from eqgen.workflows.saved_options import build_train_config
        from eqgen.workflows.train import run_train

        check_directory(["predictions.csv", *list_report_file_names(directory, "train")])
        trained = run_train(table, build_train_config(config.dataset_options, config.options), context)
        paths = train.save_result(trained, directory, study_file, context) + save_lock()
        return printing.print_result(trained, train.format_console, paths, as_json)
    from eqgen.reporting.reports import trends
    from eqgen.workflows.saved_options import build_trends_config
    from eqgen.workflows.trends import run_trends

    check_directory(["equation.json", "predictions.csv"])
    distilled = run_trends(table, build_trends_config(config.dataset_options, config.options), context)
    paths = trends.save_result(distilled, directory, study_file) + save_lock()
    return printing.print_result(distilled, trends.format_console, paths, as_json)
