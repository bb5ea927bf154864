"""Follows a finding's printed fix as a user would, and watches the program again."""

import shlex

from tests.observe.support import faults, observe
from tests.support.commands import UNSPIN, run


def applied(steps, env=None):
    """`env` after these lines of a fix have been pasted into a shell."""
    before, after = (
        dict(each.split("=", 1) for each in run("sh", "-c", f"{lines}\nenv -0", env=env).stdout.split("\0") if each)
        for lines in ("", steps)
    )
    return {name: value for name, value in after.items() if name in (env or {}) or before.get(name) != value}


def fixed(finding, *command, env=None, way=0, **options):
    """The record after the fix's first way, or a later one."""
    lines = finding.fix.split("\n# or ")[way].splitlines()[bool(way) :]
    steps = [line for line in lines if not line.startswith("#")]
    launcher = next((shlex.split(line)[1:-1] for line in steps if line.startswith("unspin run")), None)
    settings = [line for line in steps if line.startswith(("export ", "unset "))]
    assert launcher or settings, f"nothing to paste in {finding.fix!r}"
    env = applied("\n".join(settings), env)
    return observe(*([UNSPIN, *launcher] if launcher else []), *command, env=env, **options)


def assert_fixes(finding, *command, **options):
    record = fixed(finding, *command, **options)
    assert record.run.exit_code == 0
    assert finding.rule not in faults(record), finding.fix
    return record
