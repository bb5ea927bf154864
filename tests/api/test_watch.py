import json

import pytest

from tests.api.support import python
from tests.support.commands import PYTHON, run


def test_a_block_and_its_workers_are_measured_and_the_watcher_is_not():
    code = """
        import json, multiprocessing, os, time
        def burn(seconds):
            end = time.process_time() + seconds
            while time.process_time() < end:
                pass
        burn(1)
        with unspin.watch() as report:
            assert "Still watching" in report.verdict
            pool = multiprocessing.get_context("fork").Pool(1)  # outlives the block
            pool.apply(burn, [0.3])
        seconds = {process.pid == os.getpid(): process.cpu_seconds for process in report.record.processes}
        has_verdict = report.verdict[:20] in str(report)
        print(json.dumps([len(report.record.processes), seconds[True], seconds[False], has_verdict]))
        assert report._repr_html_().startswith("<iframe") and report.render("markdown").startswith("## ")
        pool.terminate()"""
    processes, parent, worker, has_verdict = json.loads(python(code).stdout)
    assert (processes, has_verdict) == (2, True)
    assert parent < 0.9
    assert worker > 0.2


def test_a_pool_that_is_far_too_large_is_found():
    code = """
        import os, time
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
        os.environ.update(OMP_NUM_THREADS="12", MKL_DYNAMIC="false")
        import torch
        matrix = torch.ones(500, 500)
        with unspin.watch() as report:
            end = time.process_time() + 2
            while time.process_time() < end:
                torch.tanh(matrix @ matrix)
        print(report)"""
    text = python(code).stdout
    assert "[threads-exceed-cores]" in text
    assert "No variable explains" not in text


def test_an_error_in_the_block_passes_through_and_the_report_is_complete():
    code = """
        import psutil
        try:
            with unspin.watch() as report:
                raise KeyError("mine")
        except KeyError as error:
            print(error, report.record.run.ending, psutil.Process().children())"""
    assert python(code).stdout == "'mine' running []\n"


def test_where_nothing_can_be_watched_the_block_still_runs():
    code = """
        import sys
        watch = unspin.watch
        sys.executable = "/no/such/python"
        with watch() as report:
            print("ran")
        print(report.verdict.startswith("Nothing was watched"))"""
    result = python(code)
    assert result.stdout == "ran\nTrue\n"
    assert "UnspinWarning" in result.stderr


@pytest.fixture
def cells(tmp_path):
    def run_cells(*sources):
        """What a notebook would get: each cell's success and value, and the kinds of each display."""
        code = """import sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance(colors="nocolor")
shell.display_formatter.active_types = shell.display_formatter.format_types
shell.display_pub.publish = lambda data, *_: print("display", *sorted(data))
for source in sys.argv[1:]:
    print("success", shell.run_cell(source).success)"""
        result = run(PYTHON, "-c", code, "%load_ext unspin", *sources, env={"IPYTHONDIR": tmp_path})
        return result.stdout + result.stderr

    return run_cells


def test_the_cell_magic_runs_the_cell_within_a_limit_and_shows_a_report(cells):
    cell = "%%unspin --threads 1\ninside = unspin.pools()[0].threads\n6 * 7"
    output = cells("import numpy, unspin", cell, "print('inside', inside)")
    assert "42\ndisplay text/html text/plain\nsuccess True\ninside 1\n" in output


def test_a_failing_cell_shows_one_traceback_and_fails(cells):
    output = cells("%%unspin\n1 / 0")
    assert output.count("ZeroDivisionError: division by zero") == 1
    assert "_AlreadyShown" not in output
    assert "success False" in output


def test_a_bad_option_is_a_usage_error(cells):
    assert "UsageError: argument --threads: invalid thread_count value: '0'" in cells("%%unspin --threads 0\npass")


def test_the_line_magic_enables_the_runtime(cells):
    assert "unspin: adaptive OpenMP runtime on" in cells("%unspin")
