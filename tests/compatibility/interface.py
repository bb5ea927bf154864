"""Lists the public interface of whichever unspin is installed, one fact to a line.

At a release, keep its list: `python -m tests.compatibility.interface tests/compatibility/VERSION`, beside a
`record.json` and an `unspin.toml` that it wrote. This file uses public names only, so it runs on every release.
"""

import inspect
import json
import pkgutil
import re
import shutil
import sys
import tempfile
from pathlib import Path

import unspin
from tests.scan.installs import bundling_package
from tests.support.commands import PYTHON, run

PACKAGE = Path(unspin.__file__).parent
DOCUMENTED_NAMES = (
    "unspin.load_ipython_extension",
    "unspin.observe.observe_command",
    "unspin.rules.judge",
    "unspin.diagnosis.diff",
)
INTEGRATIONS = (
    "unspin.integrations.dask.UnspinPlugin",
    "unspin.integrations.dask.gather_records",
    "unspin.integrations.ray.setup_worker",
    "unspin.integrations.ray.gather_records",
)
# The keys of these objects are data, such as the names of variables.
_MAPPINGS = {"env", "variables", "cpus", "params", "outliers", "values", "pass_through_reasons"}
# A printed figure stands in for speed. One thread is the fastest, and changes the result if the script is told to.
_SCRIPT = '[ "${OMP_NUM_THREADS:-$UNSPIN_THREADS}" = 1 ] && echo cost 1 loss $0 || echo cost 4 loss 0.5'


def command_line(*arguments, **options):
    return run(PYTHON, "-m", "unspin", *arguments, **options).stdout


def _parameters(name, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for position, parameter in enumerate(parameters):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{name} takes any {parameter.kind.description} arguments"
            continue
        if parameter.kind != parameter.POSITIONAL_ONLY:
            yield f"{name} takes {parameter.name} by name"
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{name} takes {parameter.name} at {position}"
        if parameter.default is parameter.empty:
            yield f"{name} requires {parameter.name}"
        else:
            yield f"{name} defaults {parameter.name} to {parameter.default!r}"


def _members(name, kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("unspin")]
    for member in {member for base in ours for member in (*vars(base), *inspect.get_annotations(base))}:
        if not member.startswith("_"):
            yield f"{name}.{member}"
            if inspect.isfunction(method := getattr(kind, member, None)):
                yield from _parameters(f"{name}.{member}", method)
    for base in kind.__mro__:
        if issubclass(base, BaseException) and base not in ours:
            yield f"{name} derives from {base.__name__}"


def _name(name):
    value = pkgutil.resolve_name(":".join(name.rsplit(".", 1)))
    yield name
    if inspect.isclass(value):
        yield from _members(name, value)
    # Users receive our other classes, and never construct them.
    if not inspect.isclass(value) or name in INTEGRATIONS:
        yield from _parameters(name, value)


def names(release):
    for name in (*(f"unspin.{name}" for name in unspin.__all__), *DOCUMENTED_NAMES):
        yield from _name(name)
    record = release / "record.json"
    diagnosis = unspin.doctor(record=record)
    results = {"Diagnosis": diagnosis, "Comparison": unspin.diff(record, record), "finding": diagnosis.findings[0]}
    for kind, result in results.items():
        yield from (f"a {kind} has {member}" for member in dir(result) if not member.startswith("_"))


def integrations(_release):
    for name in INTEGRATIONS:
        yield from _name(name)


def commands(_release):
    def flags(*command):
        options = command_line(*command, "--help").partition("\nOptions:\n")[2].partition("\nCommands:\n")[0]
        for usage in re.findall(r"^  (-\S*(?: \S+)*)", options, re.MULTILINE):
            words = usage.replace(",", " ").replace(" / ", " ").split()
            for flag in (word for word in words if word.startswith("-")):
                spelled = " ".join(["unspin", *command, flag])
                yield spelled if words[-1].startswith("-") else f"{spelled} VALUE"
                if words[-1].startswith("["):
                    yield from (f"{spelled} {choice}" for choice in words[-1].strip("[]").split("|"))

    yield from flags()
    for command in re.findall(r"^  (\w+)", command_line("--help").partition("\nCommands:\n")[2], re.MULTILINE):
        yield f"unspin {command}"
        yield from flags(command)


def rules(_release):
    yield from re.findall(r"^## `?([a-z-]+)`?$", command_line("explain", "--format", "markdown"), re.MULTILINE)


def _keys(path, value):
    if isinstance(value, list):
        for item in value:
            yield from _keys(f"{path}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in _MAPPINGS:
                yield from _keys(f"{path}.{key}", item)


def _report(command, *arguments, **options):
    return json.loads(command_line(command, "--format", "json", *arguments, check=False, **options))


def json_keys(release):
    record = release / "record.json"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from (f"budget.{key}" for key in _report("budget"))
        command_line("run", "--stats", "stats.json", "true", cwd=folder)
        yield from _keys("stats", json.loads((folder / "stats.json").read_text()))
        yield from _keys("doctor", _report("doctor", "--record", record))

        bundling_package(folder / "site", "first", "libgomp-1a2b3c4d.so.1")
        bundling_package(folder / "site", "second", "libiomp5.so")
        scan = _report("doctor", "--site-packages", folder / "site")
        yield from _keys("doctor.record.environment", scan["record"]["environment"])

        (folder / "nodes").mkdir()
        other = json.loads(record.read_text())
        other["variables"]["OMP_DYNAMIC"] = "true"
        other["budget"]["threads"] = 1
        (folder / "nodes/other.json").write_text(json.dumps(other))
        yield from _keys("diff", _report("diff", record, folder / "nodes/other.json"))
        for node in "abc":
            shutil.copy(record, folder / f"nodes/{node}.json")
        yield from _keys("diff", _report("diff", folder / "nodes"))


def experiment_keys(_release):
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "env": {"XDG_CACHE_HOME": folder}}
        yield from _keys("verify", _report("verify", "sh", "-c", _SCRIPT, "0.9", **options))
        for loss in ("0.5", "0.9"):
            yield from _keys("tune", _report("tune", "--metric", r"cost (\S+)", "sh", "-c", _SCRIPT, loss, **options))


def settings(_release):
    """What ends up in a job's environment, in a Dockerfile or in a batch script."""

    def ours(origin, output):
        for name, value in re.findall(r"^(\w+)=(.*)$", output, re.MULTILINE):
            if name.startswith("UNSPIN_"):
                yield f"{origin} sets {name}"
            for path in re.findall(rf"{re.escape(str(PACKAGE))}/([^:\"']+)", value):
                yield f"{origin} puts {path} in {name}"

    yield from ours("env", command_line("env", "--no-config", "--preload", "--cpus", "4", "--format", "dotenv"))
    yield from ours("run", command_line("run", "--no-config", "--threads", "1", "--workers", "2", "env"))
    command_line("run", "--no-config", PYTHON, "-c", "import _unspin_site")
    yield "_unspin_site can be imported under run"
    for path in (*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.so")):
        reader = path.name if path.suffix == ".so" else "Python"
        for variable in re.findall(rb"(UNSPIN_(?!UNUSED)[A-Z_]+)[\"\0]", path.read_bytes()):
            yield f"{reader} knows {variable.decode()}"


PARTS = (names, integrations, commands, rules, json_keys, experiment_keys, settings)

if __name__ == "__main__":
    release = Path(sys.argv[1]).resolve()
    for part in PARTS:
        (release / f"{part.__name__}.txt").write_text("".join(f"{fact}\n" for fact in sorted(set(part(release)))))
