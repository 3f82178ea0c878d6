"""Reads and writes `study.toml`, the config that repeats a run of `fit`, `train` or `trends`."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import tomli_w

from eqgen.core.config import NameList, StringList, ValidatedConfig, check_format_version, check_keys, load_toml
from eqgen.core.errors import InputError
from eqgen.core.options import format_option
from eqgen.core.resources import get_bundled_directory
from eqgen.data import DatasetOptions, ReadOptions
from eqgen.data.ledger.entries import Ledger
from eqgen.evaluation.references import parse_equation_path
from eqgen.symbolic.settings import SearchSettings, Steering

STUDY_FILE = "study.toml"
_FORMAT_VERSION = 1
_PREAMBLE = "# Repeat this study with: eqgen run study.toml\n"
_LEDGER_HELP = """
# The ledger changes the tests for this study, and never the data file. Add entries with "eqgen ledger", or copy an
# example and remove each "# ". Rows are numbered as in the file, and every entry needs a reason. An entry follows its
# tests if the file is sorted; keep study.lock beside this file.
#
# [[ledger.exclude]]
# rows = [14, "20-23"]
# reason = "Failed in bond, by the source paper"
#
# [[ledger.correct]]
# rows = [41]
# column = "f_c"
# old = 4350
# new = 30.0
# reason = "Entered in psi"
#
# [[ledger.alias]]
# study = "Compilation, series B"
# same_as = "Series B"
# reason = "One programme under two labels"
"""


@dataclass(frozen=True)
class _CommandOptions(ValidatedConfig):
    """The [options] section: a command's options as they were typed."""

    command: ClassVar[str]

    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        SearchSettings(seed=self.seed)  # Validates the range of the seed.


@dataclass(frozen=True)
class TrainOptions(_CommandOptions):
    command = "train"

    surrogates: StringList = ()
    split: str = ""
    shares: str = ""
    compare_hidden: str = ""
    compare_shares: str = ""
    compare_inputs: StringList = ()
    subsets: StringList = ()
    folds: int | None = None
    repeats: int = 1
    grid: StringList = ()

    def map_paths(self, convert: Callable[[str], str]) -> Self:
        return replace(self, surrogates=tuple(map(convert, self.surrogates)))


@dataclass(frozen=True)
class TrendsOptions(_CommandOptions):
    command = "trends"

    surrogate: str = ""
    repeating: NameList = ()
    pi_groups: StringList = ()
    ranges: StringList = ()
    keep_far: bool = False

    def map_paths(self, convert: Callable[[str], str]) -> Self:
        return replace(self, surrogate=convert(self.surrogate))


@dataclass(frozen=True)
class PaperOptions(ValidatedConfig):
    """The [paper] section of a fit: the `surrogates` to compare, and the inputs or ratios to `vary`."""

    surrogates: StringList = ()
    vary: NameList = ()


@dataclass(frozen=True)
class _StudyConfig:
    """The dataset of a study. `data` is the path of its file, or None for a DataFrame.

    `path` is the study file, if one was loaded, and `accepts_current_rows` confirms unverified ledger rows.
    """

    data: Path | None
    read_options: ReadOptions
    dataset_options: DatasetOptions
    ledger: Ledger = field(default_factory=Ledger, kw_only=True)
    path: Path | None = field(default=None, compare=False, kw_only=True)
    accepts_current_rows: bool = field(default=False, kw_only=True)

    @property
    def sources(self) -> list[Path]:
        """The files that the study reads, and must not overwrite."""
        return [self.data] if self.data else []

    def _format_toml(self, directory: Path, command: str, **sections: Any) -> str:
        content = {
            "format": _FORMAT_VERSION,
            "command": command,
            "data": _format_relative_path(self.data, directory) if self.data else "",
            "reading": self.read_options.to_toml(),
            "tests": self.dataset_options.to_toml(),
            **sections,
        }
        text = tomli_w.dumps({key: value for key, value in content.items() if value not in ({}, ())})
        return _PREAMBLE + text + _LEDGER_HELP + format_ledger(self.ledger)


@dataclass(frozen=True)
class FitConfig(_StudyConfig):
    """The config of `fit`. `fingerprint` is a hash of the dataset of its last run."""

    command = "fit"

    settings: SearchSettings
    steering: Steering
    fingerprint: str = ""
    compare: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    paper: PaperOptions | None = None

    @property
    def sources(self) -> list[Path]:
        paths = map(parse_equation_path, (*self.compare, self.steering.start, self.steering.teacher_text))
        return [*super().sources, *filter(None, paths)]

    def map_paths(self, convert: Callable[[str], str]) -> Self:
        start, teacher = map(convert, (self.steering.start, self.steering.teacher_text))
        steering = replace(self.steering, start=start, teacher=teacher)
        paper = self.paper and replace(self.paper, surrogates=tuple(map(convert, self.paper.surrogates)))
        return replace(self, compare=tuple(map(convert, self.compare)), steering=steering, paper=paper)

    def to_toml(self, directory: Path) -> str:
        """Return the text of the study file, with paths relative to `directory`."""
        saved = self.map_paths(partial(_relativize_option, directory))
        settings = {"fingerprint": self.fingerprint, "compare": saved.compare, "flags": self.flags}
        sections = {"search": self.settings.to_toml(), "steering": saved.steering.to_toml()}
        sections |= {"paper": vars(saved.paper)} if saved.paper else {}
        return self._format_toml(directory, self.command, **settings, **sections)


@dataclass(frozen=True)
class SurrogateStudyConfig(_StudyConfig):
    """The saved config of `train` or `trends`."""

    options: TrainOptions | TrendsOptions

    @property
    def command(self) -> str:
        return self.options.command

    def to_toml(self, directory: Path) -> str:
        """Return the text of the study file, with paths relative to `directory`."""
        options = self.options.map_paths(partial(_relativize_option, directory))
        return self._format_toml(directory, self.command, options=options.to_toml())


type StudyConfig = FitConfig | SurrogateStudyConfig


def load_study_file(path: Path) -> StudyConfig:
    return load_toml(path, partial(_parse_study, path))


def read_study_command(path: Path) -> str:
    """Return the command that wrote the study file at `path`, without validating the rest."""
    return load_toml(path, _parse_command)


def override_study(config: StudyConfig, overrides: Mapping[str, Any]) -> StudyConfig:
    """Return `config` with each of `overrides` in place of the field of that name, in whichever section has it."""
    changes: dict[str, Any] = {"fingerprint": ""} if isinstance(config, FitConfig) else {}
    remaining = dict(overrides)
    for name, section in vars(config).items():
        if isinstance(section, ValidatedConfig):
            changes[name] = replace(section, **{key: remaining.pop(key) for key in vars(section) if key in remaining})
        elif name in remaining:
            changes[name] = tuple(remaining.pop(name))
    if remaining:
        option = format_option("flag" if "flags" in remaining else next(iter(remaining)))
        raise InputError(f"{option} does not apply to a study by eqgen {config.command}. Leave it out.")
    return replace(config, **changes)


def format_ledger(ledger: Ledger) -> str:
    """Return each entry under its own heading: TOML cannot add [[entries]] to a list that was written inline."""
    records = ((kind, record) for kind, records in ledger.to_toml().items() for record in records)
    return "".join(f"\n[[ledger.{kind}]]\n{tomli_w.dumps(record)}" for kind, record in records)


def get_lock_path(study_file: Path) -> Path:
    return study_file.with_suffix(".lock")


def list_study_keys(command: str) -> dict[str, str]:
    """Return the key of each Python keyword in a study file of `command`, such as "[search] max_size"."""
    sections: dict[str, Any] = {"reading": ReadOptions, "tests": DatasetOptions}
    if command == "fit":
        sections |= {"search": SearchSettings, "steering": Steering, "paper": PaperOptions}
        keys = {"compare": "compare", "flag": "flags"}
    else:
        sections["options"] = TrainOptions if command == "train" else TrendsOptions
        keys = {"input_sets": "[options] compare_inputs", "variations": "[options] compare_hidden"}
    return keys | {key.name: f"[{name}] {key.name}" for name, section in sections.items() for key in fields(section)}


def _parse_command(content: dict[str, Any]) -> str:
    check_format_version(content.get("format"), _FORMAT_VERSION)
    if (command := content.get("command", "fit")) not in ("fit", "train", "trends"):
        raise InputError('command must be "fit", "train" or "trends".')
    return str(command)


def _parse_study(path: Path, content: dict[str, Any]) -> StudyConfig:
    def resolve_option(text: str) -> str:
        return str(path.parent / text) if parse_equation_path(text) else text

    def parse_section[T: ValidatedConfig](name: str, section_type: type[T]) -> T:
        if not isinstance(section := content.get(name, {}), dict):
            raise InputError(f"{name} must be a section, headed [{name}].")
        return section_type.from_toml(section)

    command = _parse_command(content)
    keys = ("fingerprint", "compare", "flags", "search", "steering", "paper") if command == "fit" else ("options",)
    check_keys(content, ("format", "command", "data", "reading", "tests", "ledger", *keys))
    data = resolve_data_path(content.get("data"), path.parent)
    common = data, parse_section("reading", ReadOptions), parse_section("tests", DatasetOptions)
    ledger = Ledger.from_toml(content.get("ledger", {}))
    if command != "fit":
        options_type: type[TrainOptions | TrendsOptions] = TrainOptions if command == "train" else TrendsOptions
        options = parse_section("options", options_type).map_paths(resolve_option)
        return SurrogateStudyConfig(*common, options, ledger=ledger, path=path)
    if "fingerprint" in content and isinstance(content.get("search"), dict):
        content["search"].setdefault("structure", "free")  # A run saves every setting, so this one predates it.
    return FitConfig(
        *common,
        parse_section("search", SearchSettings),
        parse_section("steering", Steering),
        str(content.get("fingerprint", "")),
        _parse_strings(content, "compare", "equations", "punching-en1992"),
        _parse_strings(content, "flags", "conditions", "V_u > V_flex"),
        parse_section("paper", PaperOptions) if "paper" in content else None,
        ledger=ledger,
        path=path,
    ).map_paths(resolve_option)


def resolve_data_path(data: object, directory: Path) -> Path:
    if not data or not isinstance(data, str):
        raise InputError('it names no file of tests. Save them, and set data = "tests.csv".')
    example = get_bundled_directory("datasets") / f"{data}.csv"
    return example if example.is_file() and not (directory / data).is_file() else directory / data


def _parse_strings(content: dict[str, Any], name: str, kind: str, example: str) -> tuple[str, ...]:
    texts = content.get(name, [])
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise InputError(f'{name} must be a list of {kind}, as in {name} = ["{example}"].')
    return tuple(texts)


def _relativize_option(directory: Path, text: str) -> str:
    return _format_relative_path(Path(text), directory) if parse_equation_path(text) else text


def _format_relative_path(path: Path, directory: Path) -> str:
    """Return a bundled example's name, or `path` relative to `directory`, so that a study can move with its data."""
    if path.resolve().parent == get_bundled_directory("datasets").resolve():
        return path.stem
    try:
        return Path(os.path.relpath(path.resolve(), directory.resolve())).as_posix()
    except ValueError:  # They are on different Windows drives.
        return path.resolve().as_posix()
