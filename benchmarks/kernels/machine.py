"""Boots a kernel under QEMU, in software and with no network, and runs one command there on the host's files."""

import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.kernels.images import Image
from benchmarks.variants import ROOT

QEMU = "qemu-system-x86_64"
# A model of Intel's, since Linux sees no SMT in the emulator's own. An emulated timer makes Linux distrust the TSC,
# and every reading of the clock would then be a system call.
_PROCESSOR = "Haswell-noTSX,check=off"
_KERNEL_OPTIONS = "console=ttyS0 quiet panic=-1 tsc=reliable clocksource=tsc mitigations=off nowatchdog"
_VARIABLES = ("PATH=/usr/bin:/bin", "TMPDIR=/run/tmp", "HOME=/run/tmp", "LANG=C.UTF-8", "PYTHONUNBUFFERED=1")
# With NumPy's AVX2 code, scikit-learn's fit crashes under QEMU 7.2, on stock too.
_NUMPY_WITHOUT_AVX2 = "NPY_DISABLE_CPU_FEATURES=X86_V3"


class Hardware(NamedTuple):
    options: Sequence[str]
    kernel_options: str = ""


def timed_hardware(cpus: int) -> Hardware:
    """Each CPU is a thread of the host's, and time is real."""
    return Hardware(["-accel", "tcg,thread=multi", "-smp", str(cpus), "-m", "6G"])


def large_hardware(sockets: int, cores: int, threads: int) -> Hardware:
    """The CPUs take turns on one thread, and one that spins ends its turn.

    The kernel is told of a 60 GHz clock, so its time runs about as much too slowly as its instructions do. Else no
    region would be short enough for `doctor` to call it tiny.
    """
    topology = f"sockets={sockets},cores={cores},threads={threads}"
    options = ["-accel", "tcg,thread=single", "-smp", topology, "-m", f"{4 * sockets}G"]
    for socket in range(sockets):
        options += ["-object", f"memory-backend-ram,id=memory{socket},size=4G"]
        options += ["-numa", f"node,nodeid={socket},memdev=memory{socket}"]
        options += ["-numa", f"cpu,node-id={socket},socket-id={socket}"]
    return Hardware(options, "tsc_early_khz=60000000")


def run_in_machine(image: Image, hardware: Hardware, command: Sequence[str], log: Path, timeout: float) -> int:
    """Returns the command's status. Its output goes to ours, and the kernel's to the log."""
    with tempfile.TemporaryDirectory() as shared:
        line = shlex.join(["/usr/bin/env", "-i", *_VARIABLES, _NUMPY_WITHOUT_AVX2, *command])
        Path(shared, "command").write_text(f"cd {shlex.quote(str(ROOT))} && exec {line}\n")
        options = [
            *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none", "-cpu", _PROCESSOR),
            *("-kernel", str(image.kernel), "-initrd", str(image.ram_disk)),
            *("-append", f"{_KERNEL_OPTIONS} {hardware.kernel_options}"),
            *("-serial", f"file:{log}", "-serial", "stdio"),
            *("-virtfs", "local,path=/,mount_tag=host,security_model=none,multidevs=remap,readonly=on"),
            *("-virtfs", f"local,path={shared},mount_tag=shared,security_model=none"),
        ]
        try:
            subprocess.run([QEMU, *hardware.options, *options], stdin=subprocess.DEVNULL, timeout=timeout, check=False)
        except subprocess.TimeoutExpired:
            raise SystemExit(f"The machine was stopped after {timeout:.0f} s. Its kernel's log is {log}.") from None
        if not (status := Path(shared, "status")).exists():
            raise SystemExit(f"The machine ended before its command did. Its kernel's log is {log}.")
        return int(status.read_text())
