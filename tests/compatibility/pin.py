"""Pins a release: `python -m tests.compatibility.pin [CHECKOUT]`, with that release installed.

It writes the folder of that version here: what the checkout's manual shows of the interface, a record and a config.
"""

import contextlib
import re
import sys
from pathlib import Path

import unspin
from tests.compatibility.interface import PARTS, command_line
from tests.support.commands import PYTHON
from unspin.plan.config import Config, TunedFor
from unspin.plan.config_editing import write_config
from unspin.plan.config_reading import read_config

_NOT_FOR_USERS = {"architecture", "benchmarks", "development"}
_FAULTY = "import os, numpy; os.environ['OMP_NUM_THREADS'] = '1'; numpy.ones((900, 900)) @ numpy.ones((900, 900))"
# One of these suits each variable that a config may set.
_VALUES = ("false", "8", "PASSIVE", "cores", "GNU", "omp")


def shown_by(page):
    """The words of a page's code, with `name` for a key or a member, name= for a keyword, and name/N for a call."""
    blocks = re.compile(r"^ *```.*?^ *```", re.M | re.S)
    spans = re.findall(r"`([^`]+)`", blocks.sub("", page))
    code = "\n".join([*spans, *blocks.findall(page), *re.findall(r"^#+ (\S+)$", page, re.M)])
    # A short flag in the middle of a line may be another program's.
    words = {*re.findall(r"(?:--|^-)?\w[\w-]*", code, re.M), *re.findall(r"\w+=|unspin(?:\.\w+)+", code)}
    for module, names in re.findall(r"from (\S+) import (.+)", code):
        words.update(f"{module}.{name.strip()}" for name in names.split(","))
    paths = " ".join(span for span in spans if re.fullmatch(r"[\w.\[\]]+", span))
    names = (*re.findall(r"\w+", paths), *re.findall(r'\w+(?=":|\()|(?<=[\w)]\.)\w+', code))
    words.update(f"`{name}`" for name in names)
    # A command's options are the keywords of its function.
    words.update(f"{name.replace('-', '_')}=" for name in (*spans, *re.findall(r"--([\w-]+)", code)))
    for name, arguments in re.findall(r"(\w+)\(([^()]*)\)", re.sub(r'"[^"\n]*"|\[.*?\]|\{.*?\}', "_", code)):
        count = sum(bool(re.fullmatch(r"[^=*]+", each)) for each in arguments.split(","))
        words.add(f"{name}/{count}")
    return words


def is_shown(fact, words, pages):
    """What a command returns is looked up on its own page, if it has one, since others use the same names."""
    subject = fact.partition(".")[0]
    if (command := subject.removesuffix("()")) in pages:
        pages = {name: pages[name] for name in (command, command if subject == command else "api")}
    return any(page.issuperset(words) for page in pages.values())


def write_every_setting(path, names):
    env = {}
    for name, value in ((name, value) for name in sorted(names) for value in _VALUES if name not in env):
        path.write_text(f'[env]\n{name} = "{value}"')
        with contextlib.suppress(unspin.UnspinError):
            env |= read_config(str(path)).env
    path.unlink()
    tuned_for = TunedFor(16, 32, "python train.py --workers {workers}")
    write_config(
        Config(threads=4, runtime="program", placement="numa", env=env, params={"workers": "2"}, tuned_for=tuned_for),
        path,
    )


def pin(checkout, folder):
    paths = (checkout / "README.md", *checkout.glob("docs/*.md"))
    pages = {path.stem: shown_by(path.read_text()) for path in paths if path.stem not in _NOT_FOR_USERS}
    folder.mkdir(exist_ok=True)
    for part in PARTS:
        facts = {fact for fact, *words in part() if is_shown(fact, words, pages)}
        (folder / f"{part.__name__}.txt").write_text("".join(f"{fact}\n" for fact in sorted(facts)))
    variables = {word for page in pages.values() for word in page if re.fullmatch(r"[A-Z][A-Z_]+", word)}
    write_every_setting(folder / "unspin.toml", variables)
    command_line("doctor", "--redact", "--save", folder / "record.json", "--", PYTHON, "-c", _FAULTY)


if __name__ == "__main__":
    pin(Path(*sys.argv[1:]), Path(__file__).parent / unspin.__version__)
