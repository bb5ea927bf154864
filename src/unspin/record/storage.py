"""Saves and loads records as JSON."""

import os

import msgspec

from unspin.errors import UnspinError
from unspin.record.model import FORMAT, VERSION, Record
from unspin.system.writing import save_file

MAX_RECORD_BYTES = 64 << 20


class _Label(msgspec.Struct):
    """What every version of the format has."""

    format: object = None
    version: object = None


def encode_record(record: Record) -> bytes:
    return msgspec.json.encode(record) + b"\n"


def decode_record(data: bytes, name: str = "the record") -> Record:
    if len(data) > MAX_RECORD_BYTES:
        raise UnspinError(f"{name} is larger than {MAX_RECORD_BYTES >> 20} MiB, the limit for a record")
    if not data.strip():
        raise UnspinError(f"{name} is empty")
    foreign = f"{name} is not an unspin record (make one with `unspin doctor --save FILE`)"
    try:
        text = data.decode("utf-8-sig")
        label = msgspec.json.decode(text, type=_Label)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        if FORMAT.encode() in data[:200]:
            raise UnspinError(f"{name} is truncated or damaged: {error}") from None
        raise UnspinError(foreign) from None
    if label.format != FORMAT or type(label.version) is not int or label.version < 1:
        raise UnspinError(foreign)
    if label.version > VERSION:
        raise UnspinError(
            f"{name} has record format {label.version}, which is newer than the {VERSION} that this unspin reads: "
            "upgrade with `pip install --upgrade unspin`"
        )
    try:
        return msgspec.json.decode(text, type=Record)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise UnspinError(f"{name} is damaged: {error}") from None


def save_record(record: Record, path: str | os.PathLike[str]) -> None:
    save_file(path, encode_record(record))


def load_record(path: str | os.PathLike[str]) -> Record:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_RECORD_BYTES + 1)
    except OSError as error:
        raise UnspinError(f"cannot read {os.fspath(path)}: {error.strerror}") from None
    return decode_record(data, os.fspath(path))
