"""A clock for experiments on which time passes only when the measured program asks, so that load decides nothing.

Run as a script, it is the `unspin` command on that clock.
"""

import os
import time

from unspin.cli import main
from unspin.experiments.trial.run import Trial
from unspin.system.subreaper import Child

# Real time still trickles in, so that events keep their order.
_SLOWDOWN = 10_000
_REQUEST = "skipped-seconds"


def skip(seconds):
    """Shell code that moves the clock on. When it ends, all that came before the previous skip has been looked at."""
    return f"echo {seconds} > asked; mv asked {_REQUEST}; while [ -e {_REQUEST} ]; do sleep 0.01; done"


def install(set_attribute=setattr):
    real_clock, pump, take_report = time.monotonic, Trial._pump, Child._take_report
    skipped = []

    def clock():
        return real_clock() / _SLOWDOWN + sum(skipped)

    def pump_and_skip(trial):
        pump(trial)
        if os.path.exists(_REQUEST):
            with open(_REQUEST) as request:
                skipped.append(float(request.read()))
            os.remove(_REQUEST)

    def take_report_by_this_clock(child, data):
        started = child.started
        take_report(child, data)
        child.started, child.ended = started, child.ended and clock()

    set_attribute(time, "monotonic", clock)
    set_attribute(Trial, "_pump", pump_and_skip)
    set_attribute(Child, "_take_report", take_report_by_this_clock)


if __name__ == "__main__":
    install()
    main()
