"""What a release's manual showed, or its code wrote, still works. `pin.py` writes a release's folder, once.

format-1 has the oldest record and config.
"""

import json
import re
import tomllib
from pathlib import Path

import pytest

import unspin
from tests.compatibility import interface
from tests.compatibility.interface import FIRST, command_line
from tests.support.commands import PYTHON, run
from tests.support.compiling import build
from unspin.plan.config_editing import write_config
from unspin.plan.config_reading import read_config

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/record.json"))
MARKS = {
    interface.integrations: pytest.mark.heavy,
    interface.experiment_keys: pytest.mark.skipif(unspin.budget().threads < 2, reason="needs two CPUs"),
}
# What a release showed and a later one took away. CHANGELOG.md has the upgrade step.
WITHDRAWN = {"UNSPIN_DEFAULTED"}

every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@pytest.mark.parametrize("part", [pytest.param(part, marks=MARKS.get(part, ())) for part in interface.PARTS])
def test_the_interface_has_only_grown(part):
    present = {fact for fact, *_ in part()} | WITHDRAWN
    pins = {path.parent.name: path.read_text().splitlines() for path in FIRST.parent.glob(f"*/{part.__name__}.txt")}
    assert pins and all(pins.values())
    assert [(release, fact) for release, facts in pins.items() for fact in facts if fact not in present] == []


def assert_holds(ours, theirs, path="record"):
    """Fields may have been added."""
    if isinstance(theirs, dict):
        for key, value in theirs.items():
            assert key in ours, f"{path}.{key}"
            assert_holds(ours[key], value, f"{path}.{key}")
    elif isinstance(theirs, list):
        for item, value in zip(ours, theirs, strict=True):
            assert_holds(item, value, f"{path}[]")
    else:
        assert ours == theirs, path


@every_release
def test_a_record_opens_whole(release, tmp_path):
    command_line("doctor", "--record", release / "record.json", "--save", tmp_path / "again.json")
    assert_holds(json.loads((tmp_path / "again.json").read_text()), json.loads((release / "record.json").read_text()))


@pytest.mark.parametrize("output_format", ["text", "json", "markdown", "html"])
def test_a_record_still_shows_its_faults(output_format):
    report = unspin.doctor(record=FIRST / "record.json").render(output_format)
    for rule in ("late-setting", "narrowed-affinity", "invalid-setting"):
        assert rule in report


def test_the_documented_way_to_judge_a_record():
    from unspin.rules import judge

    findings = judge(unspin.doctor(record=FIRST / "record.json").record)
    (late,) = (finding for finding in findings if finding.rule == "late-setting")
    assert late.severity == "warning"
    assert "OMP_NUM_THREADS" in late.summary


@every_release
def test_a_config_opens_whole(release, tmp_path):
    write_config(read_config(str(release / "unspin.toml")), tmp_path / "unspin.toml")
    assert tomllib.loads((tmp_path / "unspin.toml").read_text()) == tomllib.loads((release / "unspin.toml").read_text())


@pytest.mark.parametrize(
    ("key", "values"),
    [("threads", "keep"), ("runtime", "unspin program intel llvm"), ("placement", "cores siblings numa performance")],
)
def test_a_config_takes_each_choice_in_either_file(key, values, tmp_path):
    for value in values.split():
        (tmp_path / "unspin.toml").write_text(f'{key} = "{value}"')
        (tmp_path / "pyproject.toml").write_text(f'[tool.unspin]\n{key} = "{value}"')
        for name in ("unspin.toml", "pyproject.toml"):
            config = read_config(str(tmp_path / name))
            assert config.keep_threads if key == "threads" else getattr(config, key) == value


def test_a_config_is_still_applied():
    output = command_line("env", "--config", FIRST / "unspin.toml", "--cpus", "16", "--format", "dotenv")
    variables = dict(re.findall(r"^(\w+)=(.*)$", output, re.MULTILINE))
    assert (variables["OMP_NUM_THREADS"], variables["OPENBLAS_NUM_THREADS"]) == ("4", "1")
    assert variables["OMP_WAIT_POLICY"] == "PASSIVE"


def test_settings_written_into_an_image_still_work(tmp_path):
    source = tmp_path / "count.c"
    source.write_text("int omp_get_max_threads(void); int main(void) { return omp_get_max_threads(); }")
    program = build(source, tmp_path / "count")
    image = {"LD_PRELOAD": interface.PACKAGE / "lib/libunspin.so", "UNSPIN_THREADS": 97}
    assert run(program, env=image, check=False).returncode == 97
    disabled = run(program, env=image | {"UNSPIN_DISABLE": 1}, check=False)
    assert disabled.returncode == run(program, check=False).returncode


def test_pools_can_be_called_whatever_was_imported():
    script = "import unspin.cli.group, unspin; unspin.doctor, unspin.tune, unspin.limit; print(len(unspin.pools()))"
    assert run(PYTHON, "-c", script).stdout == "0\n"


@pytest.mark.parametrize(
    ("status", "arguments"),
    [
        (7, ["run", "sh", "-c", "exit 7"]),
        (127, ["run", "no-such-program"]),
        (126, ["run", FIRST / "unspin.toml"]),
        (2, ["run", "--no-such-flag", "true"]),
        (0, ["doctor", "--record", FIRST / "record.json"]),
        (1, ["doctor", "--record", FIRST / "record.json", "--fail-on", "warning"]),
        (2, ["doctor", "--record", FIRST / "unspin.toml"]),
        (7, ["doctor", "--", "sh", "-c", "exit 7"]),
        (127, ["doctor", "--", "no-such-program"]),
        (1, ["status", "--python", PYTHON]),
        (2, ["install", "--python", "no-such-program"]),
        (2, ["verify", "--", "false"]),
        (2, ["tune", "--", "false"]),
        (2, ["compare", "--", "false"]),
    ],
)
def test_exit_statuses(status, arguments, tmp_path):
    assert run(PYTHON, "-m", "unspin", *arguments, env={"XDG_CACHE_HOME": tmp_path}, check=False).returncode == status
