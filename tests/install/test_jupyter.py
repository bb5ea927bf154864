"""A real kernel, in an environment that lacks the package."""

import json

import pytest
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager

from tests.install.environments import make_environment, site_packages
from tests.support.commands import clean_environment, run, unspin
from tests.support.machines import ONE_THREAD

pytestmark = pytest.mark.heavy


@pytest.fixture
def execute(python, tmp_path, monkeypatch):
    """Runs a cell, and returns what it printed and the data that it displayed."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kernels/on").mkdir(parents=True)
    argv = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (tmp_path / "kernels/on/kernel.json").write_text(json.dumps({"argv": argv, "display_name": "on"}))
    manager = KernelManager(
        kernel_name="on",
        kernel_spec_manager=KernelSpecManager(kernel_dirs=[str(tmp_path / "kernels")]),
        connection_file=str(tmp_path / "connection.json"),
        # A free port may be taken by the time that the kernel binds it. The path is relative, since it has to be short.
        transport="ipc",
        ip="kernel",
    )
    manager.start_kernel(env=clean_environment(**ONE_THREAD, IPYTHONDIR=tmp_path), cwd=tmp_path)
    client = manager.client()

    def execute(code):
        messages = []
        reply = client.execute_interactive(code, timeout=200, output_hook=lambda each: messages.append(each["content"]))
        assert reply["content"]["status"] == "ok", reply["content"]
        return "".join(each.get("text", "") for each in messages), [each["data"] for each in messages if "data" in each]

    try:
        client.start_channels()
        client.wait_for_ready(200)
        yield execute
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_kernel_is_on_the_runtime_and_has_the_magic(execute):
    sizes = "print({pool['num_threads'] for pool in threadpoolctl.threadpool_info()})"
    fit = "sklearn.cluster.KMeans(2, n_init=1).fit(numpy.eye(9))"
    regions = "print(ctypes.CDLL(None).unspin_regions() > 0)"
    assert (
        execute(f"import ctypes, numpy, sklearn.cluster, threadpoolctl; {fit}; {sizes}; {regions}")[0] == "{1}\nTrue\n"
    )
    assert execute("%load_ext unspin") == ("", [])
    printed, (report,) = execute(f"%%unspin --threads 2\n{sizes}")
    assert printed == "{2}\n"
    assert "OpenBLAS" in report["text/plain"] and "OpenBLAS" in report["text/html"]
    assert "runtime on, 1 thread per pool" in execute("%unspin")[1][0]["text/plain"]


def test_the_magic_still_runs_its_cell_once_unspin_is_gone(tmp_path):
    python = make_environment(tmp_path / "environment")
    unspin("install", "--python", python)
    (site_packages(python) / "_unspin/origin.json").write_text(json.dumps({"python": str(tmp_path / "gone")}))
    (tmp_path / "cells.ipy").write_text("%load_ext unspin\nget_ipython().run_cell_magic('unspin', '', 'print(6 * 7)')")
    said = run(python, "-m", "IPython", tmp_path / "cells.ipy", env={"IPYTHONDIR": tmp_path}).stdout
    assert "42\n" in said and "Nothing was watched" in said
