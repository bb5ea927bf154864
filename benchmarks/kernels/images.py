"""Debian's kernels, from the configured package sources, each with a RAM disk that mounts the host's files."""

import lzma
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.reporting import progress

_MODULES = ("virtio_pci", "9pnet_virtio", "9p")
# Those, and whatever they may depend on.
_MODULE_FOLDERS = re.compile(r"/kernel/(drivers/virtio|net/9p|fs/(9p|netfs|fscache))/")


class Image(NamedTuple):
    kernel: Path
    ram_disk: Path


def image_of(series: str, cache: Path) -> Image:
    """The newest kernel of a series such as 6.1. Packages are unpacked in the cache, and none is installed."""
    kernel = _unpacked(
        _newest_kernel(series), cache, lambda name: "/boot/vmlinuz" in name or bool(_MODULE_FOLDERS.search(name))
    )
    busybox = _unpacked("busybox-static", cache, lambda name: name.endswith("bin/busybox")) / "busybox"
    image = Image(next(kernel.glob("vmlinuz-*")), kernel / "ram-disk")
    _write_ram_disk(image.ram_disk, busybox, kernel)
    return image


def _newest_kernel(series: str) -> str:
    pattern = rf"^linux-image-{re.escape(series)}\.[0-9]+(-[0-9]+|\+[a-z0-9+.]+)-amd64-unsigned$"
    found = subprocess.check_output(["apt-cache", "search", "--names-only", pattern], text=True)
    if not (names := [line.split()[0] for line in found.splitlines()]):
        raise SystemExit(
            f"apt knows no Debian kernel {series}. Run `apt-get update`, or add a source that has one: "
            "Debian 12 has 6.1, and 6.12 among its security updates and its backports."
        )
    return max(names, key=lambda name: [int(number) for number in re.findall("[0-9]+", name)])


def _unpacked(package: str, cache: Path, is_wanted: Callable[[str], bool]) -> Path:
    """A folder with the package's wanted files, side by side."""
    if (folder := cache / package).exists():
        return folder
    progress(f"Fetching {package}")
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        fetch = subprocess.run(
            ["apt-get", "download", package], cwd=scratch, capture_output=True, text=True, check=False
        )
        if fetch.returncode:
            raise SystemExit(f"apt could not fetch {package}:\n{fetch.stderr}")
        (archive,) = Path(scratch).glob("*.deb")
        (files := Path(scratch, "files")).mkdir()
        with (
            subprocess.Popen(["dpkg-deb", "--fsys-tarfile", archive], stdout=subprocess.PIPE) as unpacking,
            tarfile.open(fileobj=unpacking.stdout, mode="r|") as members,
        ):
            for member in members:
                if member.isfile() and is_wanted(member.name) and (content := members.extractfile(member)):
                    path = files / Path(member.name).name
                    path.write_bytes(content.read())
                    path.chmod(member.mode)
        files.rename(folder)
    return folder


def _write_ram_disk(path: Path, busybox: Path, kernel: Path) -> None:
    modules: dict[str, bytes] = {}
    for name in _MODULES:
        _add_module(name, kernel, modules)
    with tempfile.TemporaryDirectory() as folder, path.open("wb") as output:
        shutil.copy(busybox, folder)
        Path(shutil.copy(Path(__file__).parent / "guest/init", folder)).chmod(0o755)
        for order, (name, content) in enumerate(modules.items()):
            Path(folder, f"{order:02}-{name}.ko").write_bytes(content)
        names = "".join(f"{file.name}\n" for file in Path(folder).iterdir()).encode()
        subprocess.run([busybox, "cpio", "-o", "-H", "newc"], input=names, stdout=output, cwd=folder, check=True)


def _add_module(name: str, kernel: Path, modules: dict[str, bytes]) -> None:
    """After those that it depends on. One that has no file is built in."""
    if name in modules or not (path := next(kernel.glob(f"{name}.ko*"), None)):
        return
    content = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
    for needed in re.findall(rb"\0depends=([^\0]+)", content):
        for other in needed.decode().split(","):
            _add_module(other, kernel, modules)
    modules[name] = content
