"""Builds the package from a copy of the checkout, and installs it in new environments."""

import shutil
import sysconfig
from pathlib import Path

from tests.support.commands import PYTHON, run

CHECKOUT = Path(__file__).parents[2]
_NEEDED = ("pyproject.toml", "README.md", "LICENSE", "CMakeLists.txt", ".gitignore", "native", "src")


def copy_sources(folder):
    for name in _NEEDED:
        if (CHECKOUT / name).is_dir():
            shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
        else:
            shutil.copy(CHECKOUT / name, folder)
    return folder


def build_wheel(source, folder, env=None):
    """What `pip install SOURCE` would build. The tools come with the test extra, so no index is needed."""
    flags = ["--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir", "--wheel-dir", folder]
    run(PYTHON, "-m", "pip", "wheel", *flags, source, env=env, timeout=280)
    (wheel,) = Path(folder).glob("*.whl")
    return wheel


def install(wheel, folder):
    """A new environment with the wheel, whose bin folder is returned. Other packages are borrowed from ours."""
    run(PYTHON, "-m", "venv", "--without-pip", folder)
    run(PYTHON, "-m", "pip", "--python", folder / "bin/python", "install", "--no-deps", "--no-index", wheel)
    (site_packages,) = folder.glob("lib/python*/site-packages")
    (site_packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin"
