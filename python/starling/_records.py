"""Reads the JSON files and logs of run folders and sweeps. docs/run-folder.md describes them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from starling._errors import Refused

Record = dict[str, Any]


def check_format(path: Path, record: Record, newest: int) -> None:
    """Refuses a file whose format is newer than this package reads."""
    if record["format"] > newest:
        raise Refused(
            f"{path}: the file has format {record['format']}, and this Starling reads up to {newest}; use a newer one"
        )


def read_json(path: Path, newest: int) -> Record:
    """Reads a file that holds one object with a `format`."""
    try:
        record = _parse(path.read_bytes(), str(path))
    except OSError as error:
        raise Refused(f"{path}: {error.strerror}") from None
    if not isinstance(record.get("format"), int):
        raise Refused(f"{path}: the file has no format number, so Starling did not write it")
    check_format(path, record, newest)
    return record


def read_log(path: Path) -> Iterator[Record]:
    """Yields a log's lines. A log that does not exist yet is empty, and a last line without its newline is torn."""
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    return  # reading on could yield the rest of this line, if the run has just written it
                yield _parse(line, f"{path}:{number}")
    except FileNotFoundError:
        return
    except OSError as error:
        raise Refused(f"{path}: {error.strerror}") from None


def _parse(text: bytes, place: str) -> Record:
    try:
        record = json.loads(text)
    except ValueError as error:
        raise Refused(f"{place}: this is not JSON: {getattr(error, 'msg', error)}") from None
    if not isinstance(record, dict):
        raise Refused(f"{place}: this is not a JSON object")
    return record
