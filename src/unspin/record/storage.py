"""Saves and loads records as JSON."""

import json
import os

import msgspec

from unspin.errors import UnspinError
from unspin.record import bounds
from unspin.record.model import FORMAT, VERSION, Record
from unspin.system.writing import save_file
from unspin.words import shortened

MAX_RECORD_BYTES = 64 << 20


class _Label(msgspec.Struct):
    """What every version of the format has."""

    format: str = ""
    version: int = 0


def encode_record(record: Record) -> bytes:
    return msgspec.json.encode(record) + b"\n"


def decode_record(data: bytes, name: str = "the record") -> Record:
    if len(data) > MAX_RECORD_BYTES:
        raise UnspinError(f"{name} is larger than {MAX_RECORD_BYTES >> 20} MiB, the limit for a record")
    try:
        text = data.decode(json.detect_encoding(data))  # Windows PowerShell saves UTF-16
    except UnicodeDecodeError as error:
        raise UnspinError(
            f"{name} is not an unspin record, or is truncated or in another encoding than UTF-8 or UTF-16: {error}"
        ) from None
    if not text.strip():
        raise UnspinError(f"{name} is empty")
    foreign = f"{name} is not an unspin record (make one with `unspin doctor --save FILE`)"
    try:
        label = msgspec.json.decode(text, type=_Label)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise UnspinError(f"{name} is truncated or damaged: {error}" if FORMAT in text[:1000] else foreign) from None
    if label.format != FORMAT or label.version < 1:
        raise UnspinError(foreign)
    if label.version > VERSION:
        raise UnspinError(
            f"{name} has record format {label.version}, which is newer than the {VERSION} that this unspin reads: "
            "upgrade with `pip install --upgrade unspin`"
        )
    bounds.check_json(text, name)
    try:
        record = msgspec.json.decode(text, type=Record)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise UnspinError(f"{name} is damaged: {shortened(str(error), 300)}") from None
    bounds.check_record(record, name)
    return record


def save_record(record: Record, path: str | os.PathLike[str]) -> None:
    save_file(path, encode_record(record))


def load_record(path: str | os.PathLike[str]) -> Record:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_RECORD_BYTES + 1)
    except OSError as error:
        raise UnspinError(f"cannot read {os.fspath(path)}: {error.strerror}") from None
    return decode_record(data, os.fspath(path))
