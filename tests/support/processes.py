"""Starting programs, waiting for them and cleaning up."""

import contextlib
import os
import random
import re
import signal
import socket
import subprocess
import time
from pathlib import Path


def run(*command, check=True, timeout=280, text=True, **options):
    """In a session of its own, so it has no terminal. Linux also shares the CPU by session, and each daemon has one."""
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=text, timeout=timeout, start_new_session=True, **options)
    assert not check or result.returncode == 0, f"{result.args} exited with {result.returncode}:\n{result.stderr}"
    return result


def wait_until(condition, what, timeout=30):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.02)
    return value


_reservations = []


def free_port():
    """A loopback port that stays ours while its server restarts: below the ephemeral range, and reserved by name."""
    while True:
        port = random.SystemRandom().randrange(10000, 32000)
        reservation = socket.socket(socket.AF_UNIX)
        try:
            reservation.bind(f"\0hermes-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            reservation.close()
            continue
        _reservations.append(reservation)
        return port


def accepts(port, host="127.0.0.1"):
    with contextlib.suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False


def usage(pids):
    """KiB of private memory, and open descriptors."""
    rollups = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    memory = sum(map(int, re.findall(r"Anonymous: +(\d+)", rollups)))
    return memory, sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)


class Daemon:
    """A foreground server in its own process group, with its output in a log file. Use it in a with statement."""

    def __init__(self, command, log, port=None, **options):
        self.command, self.log, self.port, self.options = [str(word) for word in command], log, port, options
        self.process = None

    def start(self):
        with open(self.log, "ab") as log:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **self.options
            )
        if self.port:
            wait_until(lambda: self.process.poll() is not None or accepts(self.port), f"{self.command[0]} to listen")
            assert self.process.poll() is None, f"{self.command} exited:\n{self.output()}"
        return self

    def output(self):
        return self.log.read_text(errors="replace")

    def wait_for_log(self, text, count=1, timeout=60):
        """A line may reach the log after its cause can be seen, so never look for one just once."""

        def logged():
            exited = self.process.poll() is not None
            found = self.output().count(text) >= count
            assert found or not exited, f"{self.command[0]} exited without logging {text!r}"
            return found

        try:
            wait_until(logged, f"{text!r} in {self.log}", timeout)
        except AssertionError as error:
            raise AssertionError(f"{error}:\n{self.output()[-4000:]}") from None

    def signal(self, number):
        self.process.send_signal(number)

    def signal_and_wait(self, number, text):
        seen = self.output().count(text)
        self.signal(number)
        self.wait_for_log(text, seen + 1)

    def kill(self):
        if self.process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None

    def stop(self):
        """Asks it to stop, ends whatever is left of its group, and returns its exit code."""
        if not self.process:
            return None
        process = self.process
        process.send_signal(signal.SIGCONT)
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(timeout=10)
        self.kill()
        return process.returncode

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.stop()
