"""Times each example as it comes and under `unspin run`, and compares the results."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.table import Table

PROGRAMS = {
    "train_models.py": "trains a scikit-learn model",
    "track_state.py": "runs a Kalman filter in NumPy",
}
# Stock can take minutes on a large machine.
STOCK_PATIENCE_SECONDS = 20
# --keep-threads keeps every thread count, so the results have to be the same to the last bit.
LAUNCHER = [sys.executable, "-m", "unspin", "run", "--keep-threads", "--no-config"]


def run(name: str, launcher: list[str], *arguments: str, patience: float | None = None) -> dict | None:
    """What the program reports, or None if it had to be stopped."""
    command = [*launcher, sys.executable, str(Path(__file__).with_name(name)), *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            output, _ = process.communicate(timeout=patience)
        except subprocess.TimeoutExpired:
            return None
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
    if process.returncode:
        sys.exit(f"{name} failed with status {process.returncode}")
    return json.loads(output)


def compare(name: str, console: Console) -> None:
    console.print(f"{name} {PROGRAMS[name]} in several processes at once.\n")
    console.print(f"$ python {name}", style="bold")
    stock = run(name, [], patience=STOCK_PATIENCE_SECONDS)
    console.print(f"$ unspin run --keep-threads python {name}", style="bold")
    ours = run(name, LAUNCHER)
    # Where stock had to be stopped, its results come from training the same models in one process.
    reference = stock or run(name, [], "--one-at-a-time")

    table = Table("", "stock", "unspin run", box=None, padding=(0, 2))
    stock_wall = f"{stock['seconds']:.2f} s" if stock else f"stopped after {STOCK_PATIENCE_SECONDS} s"
    table.add_row("wall time", stock_wall, f"{ours['seconds']:.2f} s")
    table.add_row("CPU time", f"{stock['cpu_seconds']:.2f} s" if stock else "", f"{ours['cpu_seconds']:.2f} s")
    table.add_row("results", reference["digest"] + ("" if stock else " (one at a time)"), ours["digest"])
    console.print("", table, "")
    if ours["digest"] != reference["digest"]:
        sys.exit("The results differ.")
    speed = f", {stock['seconds'] / ours['seconds']:.1f} times as fast" if stock else ""
    console.print(f"Equal results from {ours['workers']} workers{speed}.\n")


if __name__ == "__main__":
    for program in PROGRAMS:
        compare(program, Console(highlight=False))
