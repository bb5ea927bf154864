"""Builds small installed environments, with libraries for Linux, macOS and Windows."""

import json
import struct

from tests.support.commands import run, unspin


def elf(path, *flags, source="int f(void) { return 1; }"):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["gcc", "-shared", "-fPIC", "-Wl,--no-as-needed", f"-Wl,-soname,{path.name}", "-o", path]
    run(*command, "-xc", "-", "-xnone", *flags, input=source)
    return path


def macho(path, needs=(), rpaths=(), padding=0):
    def command(kind, fields, text):
        size = (12 + len(fields) + len(text) + 8) // 8 * 8
        return (struct.pack("<III", kind, size, 12 + len(fields)) + fields + text.encode()).ljust(size, b"\0")

    commands = [command(0xC, bytes(12), name) for name in (*needs, "/usr/lib/libSystem.B.dylib")]
    commands += [command(0x8000001C, b"", folder) for folder in rpaths]
    header = struct.pack("<8I", 0xFEEDFACF, 0x100000C, 0, 6, len(commands), sum(map(len, commands)), 0, 0)
    return write(path, b"".join([header, *commands, bytes(padding)]))


def pe(path, needs=(), padding=0x200):
    address, needs = 0x100000, (*needs, "KERNEL32.dll")
    thunks = address + 20 * (len(needs) + 1)
    imports = b"".join(struct.pack("<5I", thunks, 0, 0, thunks + 16 + 64 * n, thunks) for n in range(len(needs)))
    imports += bytes(20) + struct.pack("<QQ", 1 << 63 | 1, 0) + b"".join(n.encode().ljust(64, b"\0") for n in needs)
    optional = bytearray(240)
    struct.pack_into("<H22xQII", optional, 0, 0x20B, 0x180000000, 0x1000, 0x200)
    struct.pack_into("<II", optional, 56, 2 * address, 0x200)
    struct.pack_into("<I8xII", optional, 108, 16, address, len(imports))
    code = struct.pack("<8s4I12xI", b".text", padding, 0x1000, padding, 0x200, 0x60000020)
    data = struct.pack("<8s4I12xI", b".rdata", 0x400, address, 0x400, 0x200 + padding, 0x40000040)
    start = b"MZ".ljust(60, b"\0") + struct.pack("<I4sHH12xHH", 64, b"PE", 0x8664, 2, len(optional), 0x2022)
    return write(path, (start + optional + code + data).ljust(0x200 + padding, b"\0") + imports.ljust(0x400, b"\0"))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def pip_package(site, name, *files, installer="pip"):
    rows = "".join(f"{file.relative_to(site).as_posix()},,\r\n" for file in files)
    write(site / f"{name}-1.0.dist-info" / "RECORD", rows.encode())
    write(site / f"{name}-1.0.dist-info" / "INSTALLER", installer.encode())


def conda_package(prefix, name, *files):
    metadata = {"name": name, "version": "2.0", "build": "h0", "files": [str(f.relative_to(prefix)) for f in files]}
    write(prefix / "conda-meta" / f"{name}-2.0-h0.json", json.dumps(metadata).encode())


def bundling_package(site, name, runtime_name):
    """A wheel as auditwheel leaves it: an extension, and its runtime in a folder beside it."""
    runtime = elf(site / f"{name}.libs" / runtime_name)
    extension = elf(site / name / "core.so", runtime, f"-Wl,-rpath,$ORIGIN/../{name}.libs")
    pip_package(site, name, runtime, extension)
    return runtime


def report_of(*arguments, **options):
    return json.loads(unspin("doctor", "--format", "json", *arguments, **options).stdout)


def findings_of(report, rule):
    return [finding for finding in report["findings"] if finding["rule"] == rule]
