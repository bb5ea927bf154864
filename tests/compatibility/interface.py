"""What the installed unspin offers. Each part yields a fact, followed by the words by which a manual would show it.

`pin.py` keeps the facts that a release's manual does show. This file runs on every release.
"""

import importlib
import inspect
import json
import os
import pkgutil
import re
import shutil
import tempfile
from pathlib import Path

import unspin
import unspin.integrations
from tests.support.commands import PYTHON, run

PACKAGE = Path(unspin.__file__).parent
FIRST = Path(__file__).parent / "format-1"
# The class of what each function returns. A manual names only the function.
_RESULTS = {
    "budget": "Budget",
    "compare": "CompareReport",
    "enable": "Enabled",
    "metrics": "Metrics",
    "pools": "LoadedPool",
    "tune": "TuneReport",
    "verify": "VerifyReport",
}
# The keys of these objects are data, such as the names of variables.
_MAPPINGS = {"env", "variables", "cpus", "params", "outliers", "values", "pass_through_reasons"}
_DEEPEST_KEY = 3
_MOST_ARGUMENTS = 4
# A printed figure stands in for speed. One thread is the fastest, and changes the result if the script is told to.
_SCRIPT = '[ "${OMP_NUM_THREADS:-$UNSPIN_THREADS}" = 1 ] && echo cost 1 loss $0 || echo cost 4 loss 0.5'


def command_line(*arguments, **options):
    return run(PYTHON, "-m", "unspin", *arguments, **options).stdout


def _calls(title, function, *words, bound=()):
    name, signature = title.rpartition(".")[2], inspect.signature(function)
    for count in range(_MOST_ARGUMENTS + 1):
        try:
            signature.bind(*bound, *range(count))
        except TypeError:
            continue
        yield f"{title}({', '.join('_' * count)})", *words, f"{name}/{count}"
    for each in signature.parameters.values():
        if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            yield f"{title}({each.name}=)", *words, name, f"{each.name}="


def _members(title, result, *words):
    for name in {*dir(result), *getattr(result, "__annotations__", ())}:
        if not name.startswith("_") and not hasattr(tuple, name):
            yield f"{title}.{name}", *words, f"`{name}`"
            if inspect.isfunction(method := inspect.getattr_static(result, name, None)):
                yield from _calls(f"{title}.{name}", method, *words, bound=[result])


def _exports(module):
    for name, value in vars(importlib.import_module(module)).items():
        if not name.startswith("_") and (inspect.isfunction(value) or inspect.isclass(value)):
            yield f"{module}.{name}", f"{module}.{name}"
            if value.__module__.startswith("unspin") and not (inspect.isclass(value) and issubclass(value, Exception)):
                yield from _calls(f"{module}.{name}", value, f"{module}.{name}")


def names():
    for name in unspin.__all__:
        yield f"unspin.{name}", name
        if inspect.isfunction(function := getattr(unspin, name)):
            yield from _calls(f"unspin.{name}", function)
        if name in _RESULTS:
            yield from _members(f"{name}()", getattr(unspin, _RESULTS[name]), name)
    for module in ("unspin.diagnosis", "unspin.observe", "unspin.rules"):
        yield from _exports(module)
    yield f"unspin.{unspin.load_ipython_extension.__name__}", "load_ext"
    yield from _members("UnspinError", unspin.UnspinError(""), "UnspinError")
    diagnosis = unspin.doctor(record=FIRST / "record.json")
    yield from _members("doctor()", diagnosis, "doctor")
    yield from _members("finding", diagnosis.findings[0], "judge")
    yield from _members("diff()", unspin.diff(diagnosis, diagnosis), "diff")
    yield from _members("watch()", unspin.Report(), "watch")


def integrations():
    for module in pkgutil.iter_modules(unspin.integrations.__path__, "unspin.integrations."):
        yield from _exports(module.name)


def commands():
    def flags(*command):
        options = command_line(*command, "--help").partition("\nOptions:\n")[2].partition("\nCommands:\n")[0]
        for usage in re.findall(r"^  (-\S*(?: \S+)*)", options, re.MULTILINE):
            words = usage.replace(",", " ").replace(" / ", " ").split()
            for flag in (word for word in words if word.startswith("-")):
                spelled, shown = " ".join(["unspin", *command, flag]), (*command, flag)
                yield spelled if words[-1].startswith("-") else f"{spelled} VALUE", *shown
                if words[-1].startswith("["):
                    yield from ((f"{spelled} {each}", *shown, each) for each in words[-1].strip("[]").split("|"))

    yield from flags()
    for command in re.findall(r"^  (\w+)", command_line("--help").partition("\nCommands:\n")[2], re.MULTILINE):
        yield f"unspin {command}", command
        yield from flags(command)


def rules():
    for name in re.findall(r"^#+ `?([a-z-]+)`?$", command_line("explain", "--format", "markdown"), re.MULTILINE):
        yield name, name


def variables():
    for path in (*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.so")):
        for name in re.findall(rb"(UNSPIN_[A-Z_]+)[\"\0]", path.read_bytes()):
            yield name.decode(), name.decode()


def _keys(title, value, *words):
    if isinstance(value, list):
        for item in value:
            yield from _keys(f"{title}[]", item, *words)
    elif isinstance(value, dict) and title.count(".") < _DEEPEST_KEY:
        for key, item in value.items():
            yield f"{title}.{key}", *words, f"`{key}`"
            if key not in _MAPPINGS:
                yield from _keys(f"{title}.{key}", item, *words, f"`{key}`")


def _report_keys(command, *arguments, **options):
    report = command_line(command, "--format", "json", *arguments, check=False, **options)
    return _keys(command, json.loads(report), command)


def json_keys():
    record = FIRST / "record.json"
    yield from _report_keys("budget")
    yield from _report_keys("status", "--python", PYTHON)
    if "--pid" in command_line("status", "--help"):
        yield from _report_keys("status", "--pid", os.getpid())
    report = json.loads(command_line("doctor", "--format", "json", "--record", record))
    yield from _keys("record", report["record"], "--record")
    yield from _keys("doctor", report | {"record": None}, "doctor")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command_line("run", "--stats", "stats.json", PYTHON, "-c", "import numpy", cwd=folder)
        yield from _keys("stats", json.loads((folder / "stats.json").read_text()), "--stats")

        (folder / "nodes").mkdir()
        other = json.loads(record.read_text())
        other["variables"]["OMP_DYNAMIC"] = "true"
        other["budget"]["threads"] = 1
        (folder / "nodes/other.json").write_text(json.dumps(other))
        yield from _report_keys("diff", record, folder / "nodes/other.json")
        for node in "abc":
            shutil.copy(record, folder / f"nodes/{node}.json")
        yield from _report_keys("diff", folder / "nodes")


def experiment_keys():
    with tempfile.TemporaryDirectory() as folder:
        options, measured = {"cwd": folder, "env": {"XDG_CACHE_HOME": folder}}, ("--metric", r"cost (\S+)")
        yield from _report_keys("verify", "sh", "-c", _SCRIPT, "0.9", **options)
        yield from _report_keys("compare", *measured, "sh", "-c", _SCRIPT, "0.9", **options)
        for loss in ("0.5", "0.9"):  # with --duration, no run is cut short for being slow
            yield from _report_keys("tune", *measured, "--duration", "600", "sh", "-c", _SCRIPT, loss, **options)


PARTS = (names, integrations, commands, rules, variables, json_keys, experiment_keys)
