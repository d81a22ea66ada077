"""CSV and its relatives. DuckDB finds the separator and reads the cells."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import numpy as np
import pandas as pd

from hscore_fast.data.cells import counted, kind_of, shown
from hscore_fast.data.header import find_header, is_comment
from hscore_fast.data.options import ReadOptions
from hscore_fast.data.source import Source, block_rows, column_names, database, fetch, literal, numbered
from hscore_fast.errors import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

HEAD_ROWS = 1_200


@contextmanager
def open_delimited(
    text: TextIO, label: str, options: ReadOptions, expected: Sequence[str], scratch: Path
) -> Iterator[Source]:
    lines = [line.replace("\0", "") for line in islice(text, HEAD_ROWS)]
    if lines:
        lines[0] = lines[0].removeprefix("\ufeff")
    body = [line for line in lines if line.strip(" \t\n,;|") and not is_comment(line.split(",")[0])]
    if not body:
        raise InputError(f"{label} is empty. Pass a file with rows of numbers.")
    copy = scratch / "table.csv"
    with database(label) as connection:
        separator = _separator(connection, body, options.decimal, copy)
        _write_copy(lines, text, copy, squeeze=separator == " ")
        # One spare column shows which rows have a cell too many.
        spare = max(len(line.split(None if separator == " " else separator)) for line in lines)
        block_rows(spare)
        table = _read_csv(copy, separator, spare + 1)
        grid = next(fetch(connection, f"FROM {table} LIMIT {HEAD_ROWS}", spare), pd.DataFrame())
        cells = grid.to_numpy(object, na_value=None)
        header = find_header(cells.tolist(), options.header, expected, ragged=True)
        width = header.width
        notes = header.notes
        if header.names and width > len(header.names) and separator in ", ":
            raise InputError(
                f"{label} has {counted(len(header.names), 'column name')} but {width} cells in a row. Name "
                "every column, or pass --header; if the numbers have decimal commas, pass --decimal ,"
            )

        def blocks(plain: dict[int, str]) -> Iterator[pd.DataFrame]:
            query = _converting(f"(FROM {table} OFFSET {header.start})", width, spare, plain)
            overflows, first = 0, ""
            for frame in numbered(fetch(connection, query, width), header.start + 1):
                unconverted, extra = frame.pop(width), frame.pop(width + 1)
                _restore(frame, unconverted, list(plain))
                # Nothing says which cell is the extra one, so none of the row can be trusted.
                long = extra.index[extra.notna()]
                long = long[[not is_comment(cell) for cell in frame.loc[long, 0]]]
                if len(long):
                    first = first or f"row {long[0]}, which ends in {shown(extra[long[0]])}"
                    overflows += len(long)
                yield frame.drop(long) if len(long) else frame
            if overflows:
                notes.append(
                    f"Warning: left out {counted(overflows, 'row')} with too many cells, from {first}."
                )

        first_block = next(blocks({}), pd.DataFrame(columns=range(width)))
        yield Source(
            label,
            column_names(header.names, width),
            first_block,
            blocks,
            named=bool(header.names),
            likely_decimal="," if separator == ";" else None,
            notes=notes,
        )


def _separator(connection: "DuckDBPyConnection", body: list[str], decimal: str | None, sample: Path) -> str:
    """Judged on rows from the middle, clear of titles and totals."""
    lines = body[len(body) // 2 :][: max(len(body) // 2 - 2, 1)][:20]
    # The sniffer favours whatever gives the most columns, so it must not see decimal commas.
    lines = [
        re.sub(r"(?<=\d),(?=\d)", ".", line)
        if decimal == "," or re.search(r"[;\t|]", _unquoted(line))
        else line
        for line in lines
    ]
    sample.write_text("".join(lines), "utf-8")
    found = connection.execute(
        f"SELECT Delimiter, len(Columns) FROM sniff_csv({literal(glob.escape(str(sample)))}, header = false, "
        """all_varchar = true, quote = '"', comment = '', ignore_errors = true)"""
    ).fetchall()
    separator, count = found[0]
    if count > 1:
        return str(separator)
    # It knows no spaces, and calls a lone column comma-separated.
    if all(len(line.split()) > 1 and "number" in map(kind_of, line.split()) for line in lines):
        return " "
    return "\t" if decimal == "," else ","


def _unquoted(line: str) -> str:
    return re.sub(r'"[^"]*"', "", line)


def _write_copy(lines: list[str], rest: TextIO, copy: Path, *, squeeze: bool) -> None:
    """DuckDB reads UTF-8 files, and takes each space for a separator."""
    with copy.open("w", encoding="utf-8", newline="\n", errors="backslashreplace") as file:
        piece = "".join(lines)
        while piece:
            if squeeze:
                piece = "".join(" ".join(line.split()) + "\n" for line in piece.splitlines())
            # A quote in a comment would swallow the lines after it.
            if "#" in piece and '"' in piece:
                piece = re.sub(r"(?m)^#[^\n]*", lambda line: _without_odd_quote(line[0]), piece)
            file.write(piece)
            piece = (rest.read(1 << 20) + rest.readline()).replace("\0", "")


def _without_odd_quote(line: str) -> str:
    return line.replace('"', "") if line.count('"') % 2 else line


def _read_csv(path: Path, separator: str, width: int) -> str:
    """Columns go by position, so that no name from the file ever reaches a query."""
    columns = ", ".join(f"'c{position}': 'VARCHAR'" for position in range(width))
    return (
        f"read_csv({literal(glob.escape(str(path)))}, auto_detect = false, header = false, "
        f"""delim = {literal(separator)}, quote = '"', escape = '"', new_line = '\\n', columns = {{{columns}}}, """
        "null_padding = true, strict_mode = false, parallel = false, buffer_size = 4194304)"
    )


def _converting(table: str, width: int, spare: int, plain: dict[int, str]) -> str:
    """Selects the columns, with the ``plain`` ones as numbers; then a list of their cells that are not
    numbers, where a row has any; then any cell past the last column."""
    casts = "".join(
        f", TRY_CAST(c{p} AS DOUBLE) AS n{p}"
        if mark == "."
        else f", TRY_CAST(replace(replace(c{p}, '.', 'x'), ',', '.') AS DOUBLE) AS n{p}"
        for p, mark in plain.items()
    )
    columns = ", ".join(f"n{p}" if p in plain else f"c{p}" for p in range(width))
    failed = [f"CASE WHEN n{p} IS NULL THEN c{p} END" for p in plain]
    unconverted = f"CASE WHEN coalesce({', '.join(failed)}) IS NOT NULL THEN [{', '.join(failed)}] END"
    extra = ", ".join(f"nullif(trim(c{p}), '')" for p in range(width, spare + 1))
    return (
        f"SELECT {columns}, {unconverted if plain else 'NULL'}, coalesce({extra}, NULL) "
        f"FROM (SELECT *{casts} FROM {table})"
    )


def _restore(frame: pd.DataFrame, unconverted: pd.Series, positions: list[int]) -> None:
    """Puts back, among the numbers, the cells that DuckDB could not convert."""
    rows = np.flatnonzero(unconverted.notna())
    if not len(rows):
        return
    cells = np.array([row.tolist() for row in unconverted.iloc[rows]], object)
    for position, texts in zip(positions, cells.T, strict=True):
        if (present := pd.notna(texts)).any():
            column = frame[position].to_numpy(object, copy=True)
            column[rows[present]] = texts[present]
            frame[position] = pd.Series(column, frame.index, object)
