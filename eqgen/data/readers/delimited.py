"""Reads CSV, TSV and space-separated text into a grid, detecting the encoding and the delimiter."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched, chain

import numpy as np

from eqgen.core.arrays import IntArray
from eqgen.core.errors import InputError
from eqgen.core.messages import Message
from eqgen.core.options import format_option
from eqgen.data.cells import Cells, Origin, parse_number
from eqgen.data.options import ReadOptions
from eqgen.data.readers.grid import Grid, check_shape

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}
_SAMPLE_LENGTH = 20_000
_BATCH_ROW_COUNT = 512
_SPACED_NUMBERS = re.compile(r" *-?\d+(?:,\d+)?(?: +-?\d+(?:,\d+)?)+")
_TOKEN = re.compile(r'"([^"]*)"|([^\s(\[]\S*(?: [(\[][^)\]]{0,40}[)\]])?|\S+)')  # "d (mm)" is one token.


@dataclass(frozen=True)
class CsvDialect:
    delimiter: str = ","
    decimal: str = "."


DEFAULT_DIALECT = CsvDialect()


def infer_dialect(delimiter: str | None, decimal: str | None) -> CsvDialect:
    """Infer whichever argument is None. Excel writes semicolons in exactly the locales that have a decimal comma."""
    return CsvDialect(delimiter or (";" if decimal == "," else ","), decimal or ("," if delimiter == ";" else "."))


def read_text(content: bytes, origin: Origin, options: ReadOptions, *, keep_original: bool = False) -> Grid:
    """Parse the text file `content`. With `keep_original`, also keep the cells with their leading spaces."""
    text, encoding = _decode_text(content, origin, options.encoding)
    is_assumed = not (options.encoding or text.isascii() or encoding.lower().startswith("utf"))
    notes = (Message("data.assumed_encoding", encoding=encoding),) if is_assumed else ()
    delimiter = resolve_delimiter(options.delimiter) or _detect_delimiter(text)
    rows = _iter_spaced_rows(text, origin) if delimiter == " " else _iter_delimited_rows(text, delimiter, origin)
    cells, field_counts = _collect_cells(rows, origin)
    original_cells = None
    has_indents = keep_original and delimiter != " " and any(f"{start} " in text for start in f"{delimiter}\r\n")
    if has_indents and not re.search(rf'(?:^|[{re.escape(delimiter)}\r\n]) +"', text):  # Spaces would disable quoting.
        original_cells, _ = _collect_cells(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter), origin)
    return Grid(
        origin, cells, delimiter=delimiter, field_counts=field_counts, notes=notes, original_cells=original_cells
    )


def resolve_delimiter(option: str | None) -> str | None:
    """Return the character that the `delimiter` option names."""
    delimiter = _NAMED_DELIMITERS.get(option or "", option)
    if delimiter and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f'{format_option("delimiter")} takes one character, "tab" or "space", not "{delimiter}".')
    return delimiter


def _collect_cells(rows: Iterator[list[str]], origin: Origin) -> tuple[Cells, IntArray]:
    """Return `rows` padded to equal length, and the field count of each."""
    fields: list[str] = []
    counts: list[int] = []
    width = 0
    for batch in batched(rows, _BATCH_ROW_COUNT, strict=False):
        counts.extend(map(len, batch))
        width = max(width, *counts[-len(batch) :])
        check_shape(origin, len(counts), width)
        fields.extend(chain.from_iterable(batch))
    field_counts = np.array(counts, dtype=np.int64)
    cells = np.full((len(counts), width), "", dtype=object)
    cells[np.arange(width) < field_counts[:, None]] = np.array(fields, dtype=object)
    return cells, field_counts


def _decode_text(content: bytes, origin: Origin, encoding: str | None) -> tuple[str, str]:
    """Return the text of `content`, and its encoding."""
    import chardet

    remedy = f"Save it as CSV UTF-8 or as a workbook, or name its encoding, as in {format_option('encoding', 'gbk')}."
    encoding = encoding or chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
    try:
        text = content.decode(encoding) if encoding else None
    except (LookupError, ValueError) as error:
        raise InputError(f"{origin} cannot be read as {encoding}: {error}. {remedy}") from None
    if text is None or "\0" in text:
        raise InputError(f"{origin} is damaged, or is not text in UTF-8, UTF-16 or Windows-1252. {remedy}")
    return text.lstrip("\ufeff"), str(encoding)


def _detect_delimiter(text: str) -> str:
    """Detect the delimiter from the end of `text`, because titles and notes are mostly at the top."""
    from clevercsv import Sniffer

    sample = text[-_SAMPLE_LENGTH:]
    # The sniffer would split a line such as "250 20,5 91,5" at its decimal commas.
    delimiters = " " if _SPACED_NUMBERS.fullmatch(sample.rstrip().rpartition("\n")[2]) else ",;\t| "
    dialect = Sniffer().sniff(sample, delimiters=list(delimiters))
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _iter_delimited_rows(text: str, delimiter: str, origin: Origin) -> Iterator[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    line_number = 1
    try:
        for row in reader:
            line_number = reader.line_num + 1
            yield row
    except csv.Error as error:
        raise InputError(f"{origin}, line {line_number}: {error}. Look there for an unpaired quotation mark.") from None


def _iter_spaced_rows(text: str, origin: Origin) -> Iterator[list[str]]:
    """Spaces cannot mark an empty cell, so a numeric row must be complete. Any other line is yielded as one cell."""
    lengths = Counter(len(_tokenize_line(line)) for line in text[-_SAMPLE_LENGTH:].splitlines() if line.strip())
    expected = lengths.most_common(1)[0][0] if lengths else 0
    for row_number, line in enumerate(io.StringIO(text, newline=None), 1):
        if len(tokens := _tokenize_line(line)) == expected:
            yield tokens
        elif len(headers := _tokenize_line(line.lstrip("#% "))) == expected and not _is_mostly_numeric(headers):
            yield headers
        elif len(aligned := re.split(r"\s{2,}", line.strip())) == expected:
            yield aligned
        elif _is_mostly_numeric(tokens) and not line.startswith("#"):
            raise InputError(
                f"{origin}, row {row_number} has {len(tokens)} values where the others have {expected}. "
                "Write - for a missing value, and put quotation marks around text that holds spaces."
            )
        else:
            yield [line.strip()]


def _tokenize_line(line: str) -> list[str]:
    return [quoted or unquoted for quoted, unquoted in _TOKEN.findall(line)]


def _is_mostly_numeric(tokens: list[str]) -> bool:
    return 2 * sum(bool(parse_number(token, ".") or parse_number(token, ",")) for token in tokens) > len(tokens)
