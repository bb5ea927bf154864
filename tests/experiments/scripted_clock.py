"""A clock for experiments on which time passes only when the measured program asks, so that load decides nothing.

Run as a script, it is the `unspin` command on that clock.
"""

import os
import time
from pathlib import Path

from unspin.cli import main
from unspin.experiments.trial.run import Trial
from unspin.system.subreaper import Child

# Real time still trickles in, so that events keep their order.
_SLOWDOWN = 10_000
_REQUEST = "skipped-seconds"
_FLOW = "time-flows"
_CHARGE = "cpu-seconds"
# Shell code after which the clock moves on by itself, a second at every look, until the run ends.
LET_TIME_FLOW = f": > {_FLOW}"


def skip(seconds):
    """Shell code that moves the clock on. All output before it is read first, and acted on by the next skip's end."""
    return f"echo {seconds} > asked; mv asked {_REQUEST}; while [ -e {_REQUEST} ]; do sleep 0.01; done"


def charge(seconds):
    """Shell code that says how much CPU time this run takes, in place of what is measured."""
    return f"echo {seconds} > {_CHARGE}"


def _take(path):
    text = Path(path).read_text()
    os.remove(path)
    return text


def install(set_attribute=setattr):
    real_clock, pump, take_report = time.monotonic, Trial._pump, Child._take_report
    skipped, flowing = [], set()

    def clock():
        return real_clock() / _SLOWDOWN + sum(skipped)

    def pump_and_skip(trial):
        pump(trial)
        if os.path.exists(_REQUEST):
            # What was written to a terminal may not have woken the selector yet.
            for key in list(trial._selector.get_map().values()):
                while key.data.read(key.fd):
                    pass
            skipped.append(float(_take(_REQUEST)))
        if os.path.exists(_FLOW):
            _take(_FLOW)
            flowing.add(trial)
        if trial in flowing:
            skipped.append(1.0)

    def take_report_by_this_clock(child, data):
        started = child.started
        take_report(child, data)
        child.started, child.ended = started, child.ended and clock()
        if child.ended and os.path.exists(_CHARGE):
            child.cpu_seconds = float(_take(_CHARGE))

    set_attribute(time, "monotonic", clock)
    set_attribute(Trial, "_pump", pump_and_skip)
    set_attribute(Child, "_take_report", take_report_by_this_clock)


if __name__ == "__main__":
    install()
    main()
