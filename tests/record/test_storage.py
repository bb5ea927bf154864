"""Any bytes either load as a record that the rules can judge, or get a clear message."""

import contextlib
import json

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec import inspect

from tests.support.commands import unspin
from unspin.catalog import POOLS, VARIABLES
from unspin.errors import UnspinError
from unspin.observe import inside, layout, timeline, tree
from unspin.record import storage
from unspin.record.model import VERSION, Event, Library, Process, Record, Run, Sample, Site, SourceLine, Thread
from unspin.record.storage import decode_record, encode_record, load_record, save_record
from unspin.rules import judge, verdict

RECORD = Record(kind="command", run=Run(command=["é"], seconds=1.5), processes=[Process(pid=4, name="x")])
# Words that the rules look for, so that generated records reach their branches.
WORDS = st.sampled_from(
    [
        *("gnu-openmp", "gnu-openmp", "openblas", "unspin", "python", "libgomp.so.1", "libgomp.so.1", "self", "futex"),
        *("OMP_NUM_THREADS", "OMP_DYNAMIC", "OMP_PROC_BIND", "true", "1", "9,2", "", "cores", "quota", "affinity"),
    ]
)
TEXTS = st.one_of(WORDS, WORDS, st.sampled_from([*POOLS, *VARIABLES]), st.text(max_size=4))
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(Record.__struct_fields__), inner),
    max_leaves=8,
)
patient = settings(deadline=None, database=None, suppress_health_check=list(HealthCheck))


def values_of(kind):
    match kind:
        case inspect.StructType():
            skipped = ("format", "version", "environment")
            fields = {field.name: values_of(field.type) for field in kind.fields if field.name not in skipped}
            return st.builds(kind.cls, **fields)
        case inspect.UnionType():
            return st.one_of(*map(values_of, kind.types))
        case inspect.ListType():
            return st.lists(values_of(kind.item_type), max_size=2)
        case inspect.DictType():
            return st.dictionaries(TEXTS, values_of(kind.value_type), max_size=2)
        case inspect.IntType():
            return st.sampled_from([kind.ge or 0, 1, 2, 5, 5000, kind.le or 2**62])
        case inspect.FloatType():
            return st.sampled_from([0.0, 5e-324, 0.5, 10.0, kind.le])
        case inspect.LiteralType():
            return st.sampled_from(kind.values)
    return {inspect.StrType: TEXTS, inspect.BoolType: st.booleans(), inspect.NoneType: st.none()}[type(kind)]


@settings(patient, max_examples=200)
@given(values_of(inspect.type_info(Record)))
def test_every_valid_record_survives_saving_and_can_be_judged(record):
    loaded = decode_record(encode_record(record))
    assert loaded == record
    assert verdict(loaded, judge(loaded))


@patient
@given(st.binary(max_size=200) | JSON.map(lambda value: json.dumps(value).encode()))
def test_foreign_data_is_refused(data):
    with pytest.raises(UnspinError, match=r"not an unspin record|empty"):
        decode_record(data)


@patient
@given(st.sampled_from(Record.__struct_fields__), JSON)
def test_a_changed_field_loads_or_is_refused(name, value):
    with contextlib.suppress(UnspinError):
        record = decode_record(json.dumps(msgspec.to_builtins(RECORD) | {name: value}).encode())
        assert decode_record(encode_record(record)) == record


def test_every_truncation_is_called_one():
    data = encode_record(RECORD).strip()
    for length in range(len('{"format":"unspin-record"'), len(data)):
        with pytest.raises(UnspinError, match="truncated"):
            decode_record(data[:length])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_a_record_that_an_editor_saved_again_loads(encoding, mark):
    text = json.dumps(json.loads(encode_record(RECORD)) | {"later": 1}, indent=2, sort_keys=True, ensure_ascii=False)
    assert decode_record((mark + text.replace("\n", "\r\n")).encode(encoding)) == RECORD


def test_an_encoding_that_cannot_be_told_is_named_as_the_cause():
    with pytest.raises(UnspinError, match="another encoding than UTF-8 or UTF-16"):
        decode_record(encode_record(RECORD).decode().encode("cp1252"))


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"processes": [{"pid": 1}] * 3_000_000}, "100,000 objects"),
        ({"notes": [""] * 3_000_000}, "1,000,000 values"),
        ({"processes": [{"pid": 1}] * 1025}, "1,024 entries in `processes`"),
        ({"processes": [{"pid": 1, "threads": [{"tid": 1}] * 5000}] * 5}, "20,000 entries in `threads`"),
        ({"processes": [{"pid": 1, "command": ["a" * 10_000] * 1000}]}, "characters of text"),
        ({"variables": dict.fromkeys(range(9000), "1")}, "8,192 entries in `variables`"),
        ({"processes": [{"pid": 1, "pools": [{"pool": "tbb"}] * 257}]}, "256 entries in one list of `pools`"),
        ({"samples": [{"time": 0}] * 513}, "512 entries in `samples`"),
        ({"variables": {"a" * 30_000: "1"}}, "20,000 characters in one text of `variables`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_record_beyond_a_limit_is_refused(fields, message):
    with pytest.raises(UnspinError, match=message):
        decode_record(msgspec.json.encode({"format": "unspin-record", "version": 1, **fields}))


@pytest.mark.heavy
def test_the_largest_record_that_the_doctor_writes_loads():
    path = "/a/long/path" * 20
    process = Process(
        pid=1,
        command=["a"] * 512,
        variables=dict.fromkeys(VARIABLES, "1" * 200),
        libraries=[Library(name="lib.so", path=path)] * layout.MAX_LIBRARIES,
        threads=[Thread(tid=1)] * 32,
        sites=[Site(library="lib.so", symbol="s" * 200)] * inside.MAX_KEPT_SITES,
    )
    record = Record(
        run=Run(command=["image.jpg"] * 200_000),
        processes=[process] * tree.MAX_KEPT_PROCESSES,
        events=[Event(time=0, pid=1, kind="load", origin=SourceLine(file=path))] * tree.MAX_KEPT_EVENTS,
        samples=[Sample(time=0, cpus=dict.fromkeys(POOLS, 1))] * timeline.MAX_SAMPLES,
    )
    assert decode_record(encode_record(record)) == record


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps({"format": "unspin-record", "version": VERSION + 1, "run": "new"}), "newer"),
        ('{"format": "unspin-record", "version": 1, "processes": [{"pid": -1}]}', "$.processes[0].pid"),
        ('{"findings": []}', "not an unspin record"),
        ("[" * 100_000, "not an unspin record"),
        ("", "is empty"),
    ],
    ids=["newer", "damaged", "a-report", "deep", "empty"],
)
def test_the_command_line_names_the_file_and_the_cause(tmp_path, content, message):
    (tmp_path / "saved").write_text(content)
    result = unspin("doctor", "--record", tmp_path / "saved", check=False)
    assert result.returncode == 2
    assert result.stderr.startswith(f"unspin: {tmp_path / 'saved'} ")
    assert message in result.stderr


def test_an_endless_file_is_refused(monkeypatch):
    monkeypatch.setattr(storage, "MAX_RECORD_BYTES", 1 << 20)
    with pytest.raises(UnspinError, match="larger than 1 MiB"):
        load_record("/dev/zero")


def test_files_that_cannot_be_opened_are_named(tmp_path):
    with pytest.raises(UnspinError, match=r"cannot read .*No such file"):
        load_record(tmp_path / "missing")
    with pytest.raises(UnspinError, match=r"cannot write .*Is a directory"):
        save_record(RECORD, tmp_path)
