"""Running commands and servers."""

import os
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress

# Root may write anywhere, unless it drops that capability.
UNPRIVILEGED_PREFIX = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def run_cicy(*arguments, **options):
    command = ["cicy", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=200, **options)


def wait_until(condition, timeout=180):
    """Return the first true result of `condition` within `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out after {timeout} s"
        time.sleep(0.1)
    return result


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_reachable(url):
    with suppress(OSError), urllib.request.urlopen(url, timeout=5):
        return True
    return False


def kill_process_group(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait(30)
