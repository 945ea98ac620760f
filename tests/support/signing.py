"""A client that signs all the while, for tests that change the nodes under it."""

import subprocess
from contextlib import contextmanager

from support.paths import BUILD
from support.processes import wait_until


@contextmanager
def signing(key_file):
    """Yields a function that waits for some more signatures. No signature may fail meanwhile."""
    command = [BUILD / "bin" / "keep_signing", key_file, "4"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:

        def count():
            assert process.poll() is None, process.stdout.read()
            process.stdin.write(b"\n")
            line = process.stdout.readline()
            assert line.strip().isdigit(), line
            return int(line)

        def goes_on():
            goal = count() + 40
            wait_until(lambda: count() >= goal, "more signatures")

        goes_on()
        yield goes_on
        goes_on()
    assert process.returncode == 0
