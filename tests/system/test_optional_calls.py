"""The commands where the kernel refuses a call. tests/packaging/test_conda.py has the Python that lacks some."""

import json
import os
import select
import signal
from pathlib import Path

import pytest

from tests.install.environments import make_environment, site_packages
from tests.observe.support import PASSIVE, needs_two_cpus, program
from tests.support.commands import PYTHON, UNSPIN, run
from tests.support.compiling import build
from tests.support.waiting import wait_for
from unspin.observe.shared import MEMORY_NAME
from unspin.record.storage import load_record
from unspin.system.optional_calls import process_descriptor


@pytest.fixture(scope="module")
def refusing(tmp_path_factory):
    return build(Path(__file__).with_name("refusing.c"), tmp_path_factory.mktemp("filter") / "refusing", openmp=False)


def test_a_process_has_a_descriptor_until_it_has_gone():
    descriptor = process_descriptor(os.getpid())
    assert "pidfd" in os.readlink(f"/proc/self/fd/{descriptor}")
    assert select.select([descriptor], [], [], 0)[0] == []
    os.close(descriptor)
    assert process_descriptor(int(run("sh", "-c", "echo $$").stdout)) is None


def test_doctor_still_sees_inside_each_process(refusing, tmp_path):
    def shared_files():
        return set(Path("/dev/shm").glob(f"{MEMORY_NAME}*"))

    earlier = shared_files()
    (scratch := tmp_path / "scratch").mkdir()
    refused = "memfd_create,pidfd_open,madvise,get_robust_list,prctl"
    script = f"{program()} regions 5; sleep 0.5; {program()} regions 7"
    doctor = (UNSPIN, "doctor", "--save", tmp_path / "record", "--", "sh", "-c", script)
    run(refusing, refused, *doctor, env=PASSIVE | {"TMPDIR": scratch})
    processes = load_record(tmp_path / "record").processes
    assert [sum(site.calls for site in process.sites) for process in processes if process.sites] == [5, 7]
    assert not list(scratch.iterdir())
    wait_for(lambda: shared_files() <= earlier)  # another test's file goes away, and one that was left does not


@pytest.mark.parametrize("refused", ["nothing", "madvise"])
def test_cleared_pages_read_as_zeros(refusing, refused):
    code = (
        "import os; from unspin.system.optional_calls import clear_pages, shared_file\n"
        "with shared_file('test') as (descriptor, path):\n"
        "    os.write(descriptor, b'x' * 3 * 65536); clear_pages(descriptor, 65536, 65536)\n"
        "    print(open(path, 'rb').read() == b'x' * 65536 + bytes(65536) + b'x' * 65536)"
    )
    assert run(refusing, refused, PYTHON, "-c", code).stdout == "True\n"


def test_stats_still_count_and_tell_of_a_signal(refusing, tmp_path):
    command = (UNSPIN, "run", "--stats", tmp_path / "stats", "sh", "-c", f"{program()} regions 5; kill $$")
    result = run(refusing, "memfd_create,prlimit64", *command, check=False)
    assert result.returncode == 128 + signal.SIGTERM, result.stderr
    assert json.loads((tmp_path / "stats").read_text())["regions"] == 5


@needs_two_cpus
def test_a_refused_placement_is_a_warning_to_run_and_fails_a_trial(refusing):
    placed = (
        "import os; from unspin.launch import run as launcher; from unspin.plan.planner import Options\n"
        "launcher.Launch.cpus = (min(os.sched_getaffinity(0)),); launcher.run(['echo', 'ran'], Options())"
    )
    result = run(refusing, "sched_setaffinity", PYTHON, "-c", placed)
    assert result.stdout == "ran\n" and "the placement is not applied" in result.stderr
    trial = (
        "import os, selectors, sys; from unspin.system.subreaper import Child, Invocation\n"
        "selector, show = selectors.DefaultSelector(), sys.stdout.buffer.write\n"
        "child = Child(Invocation('/bin/echo', ['echo', 'ran'], {}, [0]), selector, show, show, False)\n"
        "while not child.is_gone: [child.read(key.fd) for key, _ in selector.select()]\n"
        "child.finish()"
    )
    said = run(refusing, "sched_setaffinity", PYTHON, "-c", trial).stdout
    assert said == "the system refuses this placement: Operation not permitted\n"


def test_install_needs_no_locks(refusing, tmp_path):
    python = make_environment(tmp_path, libraries=False)
    for command, entries in (("install", 3), ("uninstall", 0)):
        run(refusing, "flock", UNSPIN, command, "--python", python)
        assert len(list(site_packages(python).iterdir())) == entries
