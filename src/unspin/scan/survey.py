"""Scans an environment: its runtimes, who brought them, and what links to them."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from unspin.catalog import POOLS, Pool, pool_for_library
from unspin.errors import UnspinError
from unspin.record.environment import Environment, Link, Package, Runtime, StaticTls, System
from unspin.scan import interpreter
from unspin.scan.binaries import Binary, read_binary
from unspin.scan.inventory import Inventory, find_conda_prefix
from unspin.scan.linker import Linker
from unspin.system.files import holds_text

_LARGEST_SEARCH = 1 << 30
_SMALLEST_WITH_MKL = 20 << 20
# These bring no runtime, but set thread counts or choose a runtime for others.
_STEERING_PACKAGES = frozenset(
    {"threadpoolctl", "joblib", "mkl-service", "dask", "distributed", "ray", "libblas", "blas", "_openmp_mutex"}
)


def scan_python(name: str | None = None, environ: Mapping[str, str] = os.environ) -> Environment:
    python = interpreter.find_python(name)
    answer = interpreter.ask(python)
    folders = list(dict.fromkeys(os.path.realpath(folder) for folder in answer.path if _holds_packages(folder)))
    found = _scan(folders, find_conda_prefix(os.path.realpath(answer.prefix)), environ)
    return msgspec.structs.replace(found, python=python, python_version=answer.version, libc=answer.libc)


def scan_folder(folder: str, environ: Mapping[str, str] = os.environ) -> Environment:
    """The packages may be built for another system."""
    if not os.path.isdir(folder):
        hint = "; unpack the wheel into a folder first" if folder.endswith(".whl") else ""
        raise UnspinError(f"{folder} is not a folder{hint}" if os.path.exists(folder) else f"there is no {folder!r}")
    if not os.access(folder, os.R_OK | os.X_OK):
        raise UnspinError(f"cannot read {folder}: permission denied")
    folder = os.path.realpath(folder)
    return _scan([folder], find_conda_prefix(folder), environ)


def _holds_packages(folder: str) -> bool:
    path = Path(folder)
    return path.is_dir() and (path.name in ("site-packages", "dist-packages") or any(path.glob("*.dist-info")))


def _scan(folders: Sequence[str], conda_prefix: str | None, environ: Mapping[str, str]) -> Environment:
    inventory = Inventory(folders, conda_prefix)
    owners, unreadable = inventory.owners, list(inventory.unreadable)
    binaries: dict[str, Binary] = {}
    for path in sorted(owners):
        try:
            if binary := read_binary(path):
                binaries[path] = binary
        except (OSError, ValueError):
            unreadable.append(path)
    linker = Linker(binaries, inventory, environ.get("LD_LIBRARY_PATH", ""))
    pools = {path: pool for path in binaries if (pool := pool_for_library(path))}

    runtime_of = _installed_runtimes(binaries, pools, owners) | _external_runtimes(binaries, linker)
    runtime_of |= {runtime.path: runtime for runtime in _embedded_mkl(binaries, linker, runtime_of, owners)}
    links = []
    for path in binaries:
        own = runtime_of.get(path)
        reached = {runtime_of[other].path for other in linker.closure(path) & runtime_of.keys()}
        if reached := reached - {own.path if own and not own.embedded else None}:
            links.append(Link(path, tuple(sorted(reached)), owners[path]))

    needed = {target.path for targets in linker.needs.values() for target in targets}
    involved = {owners[path] for path in pools} | {link.package for link in links}
    return Environment(
        folders=tuple(folders),
        conda_prefix=conda_prefix,
        packages=tuple(found for found in inventory.packages if found in involved or found.name in _STEERING_PACKAGES),
        runtimes=tuple(sorted(set(runtime_of.values()), key=lambda runtime: (runtime.kind != "openmp", runtime.path))),
        links=tuple(links),
        static_tls=tuple(
            StaticTls(path, binary.static_tls, owners[path], binary.name)
            for path, binary in binaries.items()
            # A library that is no extension and that nothing needs, such as an allocator, is there to be preloaded.
            if binary.static_tls and (path in needed or not os.path.basename(path).startswith("lib"))
        ),
        files_read=len(binaries),
        unreadable=tuple(unreadable),
    )


def _runtime(path: str, pool: Pool, system: System, package: Package | None, name: str, external: bool) -> Runtime:
    if system == "windows":
        name = os.path.basename(path).lower()
    elif system == "macos" and not name.startswith("@rpath/"):
        name = ""
    return Runtime(path, "openmp" if pool.kind == "openmp" else "blas", pool.name, system, package, name, external)


def _installed_runtimes(
    binaries: Mapping[str, Binary], pools: Mapping[str, Pool], owners: Mapping[str, Package | None]
) -> dict[str, Runtime]:
    found = {}
    mkl_by_folder: dict[str, Runtime] = {}
    # MKL is several files in one folder, and is named after the one that programs link to.
    for path in sorted(pools, key=lambda path: "mkl_rt" not in os.path.basename(path)):
        pool, binary = pools[path], binaries[path]
        if pool.kind in ("openmp", "blas"):
            runtime = _runtime(path, pool, binary.system, owners[path], binary.name, external=False)
            found[path] = mkl_by_folder.setdefault(os.path.dirname(path), runtime) if pool.name == "mkl" else runtime
    return found


def _external_runtimes(binaries: Mapping[str, Binary], linker: Linker) -> dict[str, Runtime]:
    wanted = {
        target.path: (name, binaries[path].system)
        for path, targets in linker.needs.items()
        for name, target in zip(binaries[path].needed, targets, strict=True)
        if target.external
    }
    return {
        path: _runtime(path, pool, system, None, name, external=True)
        for path, (name, system) in wanted.items()
        if (pool := pool_for_library(path)) and pool.kind in ("openmp", "blas")
    }


def _embedded_mkl(
    binaries: Mapping[str, Binary],
    linker: Linker,
    runtime_of: Mapping[str, Runtime],
    owners: Mapping[str, Package | None],
) -> Iterator[Runtime]:
    """PyTorch's wheels hold MKL inside a library of their own, which then needs OpenMP but no BLAS."""
    for path, binary in binaries.items():
        kinds = {runtime_of[target.path].kind for target in linker.needs[path] if target.path in runtime_of}
        if kinds == {"openmp"} and path not in runtime_of:
            with contextlib.suppress(OSError):
                if os.path.getsize(path) > _SMALLEST_WITH_MKL and holds_text(
                    path, POOLS["mkl"].marker, _LARGEST_SEARCH
                ):
                    yield Runtime(path, "blas", POOLS["mkl"].name, binary.system, owners[path], embedded=True)
