"""JSON Lines, and other files of JSON objects: O-RAN records, or plain ones with a field for each column."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, TextIO

import pandas as pd

from hscore_fast.data.cells import counted, listed, text_of
from hscore_fast.data.source import Source, block_rows, numbered, source_of
from hscore_fast.errors import InputError
from hscore_fast.runtime import oran

_BLOCK_RECORDS = 16_384
_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*")


def open_json(text: TextIO, label: str) -> Source:
    notes: list[str] = []
    problems: list[str] = []
    skipped = 0

    def skip(number: int, error: Exception) -> None:
        nonlocal skipped
        skipped += 1
        if not problems:
            problems.append(f"line {number}: {str(error).split(': line')[0].rstrip('.')}")

    def objects() -> Iterator[tuple[int, dict[str, Any]]]:
        head = list(islice(text, 20))
        if not any(re.fullmatch(r"\ufeff?\{.*\},?\s*", line) for line in head):
            yield from _spread_over_lines("".join(head) + text.read(), label)
            return
        for number, line in enumerate(chain(head, text), 1):
            line = line.strip("\ufeff\0 \t\n,")
            if line.strip("[]") and not line.startswith(("#", "//", "```")):
                try:
                    yield number, dict(oran._object(json.loads(line), "A record"))
                except (ValueError, RecursionError) as error:
                    skip(number, error)

    records = objects()
    first = list(islice(records, _BLOCK_RECORDS))
    shaped = any(not oran._is_flat(record) for _, record in first)

    def rows() -> Iterator[dict[str, Any]]:
        for number, record in chain(first, records):
            try:
                if not shaped:
                    yield dict(_flattened(record))
                elif not oran._is_flat(record):
                    for row in oran.from_record(record):
                        yield {**row.values, "timestamp": row.timestamp, "key": row.key}
            except (InputError, RecursionError) as error:
                skip(number, error)

    table = rows()
    head = list(islice(table, _BLOCK_RECORDS))
    if not head:
        cause = f" ({problems[0]})" if problems else ""
        raise InputError(f"{label} has no records with measurements{cause}. Write one JSON object a line.")
    names = list(dict.fromkeys(chain.from_iterable(head)))
    size = min(block_rows(len(names)), _BLOCK_RECORDS)

    def frames() -> Iterator[pd.DataFrame]:
        late: set[str] = set()
        every = chain(head, table)
        while block := list(islice(every, size)):
            late.update(*block)
            columns = (pd.Series([row.get(name) for row in block], dtype=object) for name in names)
            yield pd.DataFrame(dict(enumerate(columns)))
        if late := late.difference(names):
            notes.append(f"Set aside fields that are absent from the first records: {listed(sorted(late))}.")
        if skipped:
            notes.append(f"Warning: left out {counted(skipped, 'malformed record')} ({problems[0]}).")

    source = source_of(label, [text_of(name) for name in names], numbered(frames()), len(names))
    source.notes = notes
    source.id = "key" if shaped and any(row["key"] is not None for row in head) else None
    return source


def _spread_over_lines(text: str, label: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """One array of objects, or indented objects one after another, as srsRAN writes them."""
    decoder, text = json.JSONDecoder(), text.removeprefix("\ufeff")
    position, line = 0, 1
    while (start := _BETWEEN_OBJECTS.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            record, end = decoder.raw_decode(text, start)
            yield line + text.count("\n", position, start), dict(oran._object(record, "A record"))
        except (ValueError, RecursionError) as error:
            raise InputError(f"Cannot read {label} as JSON objects: {str(error).rstrip('.')}.") from None
        position, line = end, line + text.count("\n", position, end)


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, "[...]" if isinstance(value, list) else value
