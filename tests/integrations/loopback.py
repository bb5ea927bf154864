"""A network with nothing but loopback, in which a cluster can neither be reached nor reach out."""

import shutil
import subprocess


def loopback_only():
    """The words to put before a command to run it there, or none where this machine does not allow it."""
    words = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    works = shutil.which("unshare") and subprocess.run([*words, "true"], capture_output=True).returncode == 0
    return words if works else []
