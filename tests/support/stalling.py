"""Holding one admin's command at each of its steps, while another admin acts."""

import itertools
import os
import signal
import subprocess

from support.cluster import PATIENT
from support.paths import BUILD


class Stalled:
    """A command that stands still once it has waited for the nodes so often, unless it ends before."""

    def __init__(self, cluster, step, *words, home=None, clock_ahead=0):
        mishaps = {"STOP_AT_POLL": str(step), "CLOCK_AHEAD": str(clock_ahead)}
        self.process = subprocess.Popen(
            [str(word) for word in (cluster.program("hermes"), *words, "--timeout", PATIENT)],
            env={
                "HERMES_HOME": str(home or cluster.home),
                "LD_PRELOAD": str(BUILD / "bin/admin_mishaps.so"),
                **mishaps,
            },
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        event = os.waitid(os.P_PID, self.process.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)
        self.stopped = event.si_code == os.CLD_STOPPED

    def succeeds(self):
        self.process.send_signal(signal.SIGCONT)
        self.errors = self.process.communicate()[1]
        assert self.process.returncode in (0, 1), self.errors
        return self.process.returncode == 0


def at_every_step(race, stride=1):
    """`race` takes a step and returns its Stalled command."""
    steps = next(step for step in itertools.count(1, stride) if not race(step).stopped)
    assert steps > 5
