"""What a scan of an installed environment found. Nothing in it was imported or run."""

from typing import Literal

import msgspec

System = Literal["linux", "macos", "windows"]


class Package(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    version: str
    manager: Literal["pip", "conda"]
    build: str = ""  # conda's build string, which names variants such as "cpu_mkl"

    @property
    def label(self) -> str:
        return f"{self.name} {self.version} ({self.manager})"


class Runtime(msgspec.Struct, frozen=True, omit_defaults=True):
    """One copy of an OpenMP or BLAS runtime."""

    path: str  # with links resolved, or the bare name of a library that the system has to supply
    kind: Literal["openmp", "blas"]
    pool: str  # the name of its entry in unspin.catalog
    system: System
    package: Package | None = None
    loader_name: str = ""  # the loader takes one file of each such name; empty where it goes by path
    external: bool = False  # linked to, but not part of the environment
    embedded: bool = False  # linked statically into the file at `path`


class Link(msgspec.Struct, frozen=True, omit_defaults=True):
    """A file that loads runtimes, itself or through the libraries that it needs."""

    path: str
    runtimes: tuple[str, ...]  # each a Runtime.path
    package: Package | None = None


class StaticTls(msgspec.Struct, frozen=True, omit_defaults=True):
    """An ELF library whose thread-local storage has to fit in the space that glibc reserved at start-up."""

    path: str
    size: int
    package: Package | None = None
    loader_name: str = ""


class Environment(msgspec.Struct, frozen=True, omit_defaults=True):
    folders: tuple[str, ...] = ()
    python: str | None = None
    python_version: str | None = None
    libc: str | None = None  # such as "glibc 2.36"
    conda_prefix: str | None = None
    packages: tuple[Package, ...] = ()  # only those that bring, load or drive a pool
    runtimes: tuple[Runtime, ...] = ()
    links: tuple[Link, ...] = ()
    static_tls: tuple[StaticTls, ...] = ()
    files_read: int = 0
    unreadable: tuple[str, ...] = ()

    def users_of(self, runtime: Runtime) -> list[Link]:
        return [link for link in self.links if runtime.path in link.runtimes]
