"""Paced handshakes with several servers, and an account of those that fail."""

import contextlib
import dataclasses
import math
import ssl
import threading
import time

from support import tls
from support.nodes import PATIENCE
from support.processes import wait_until


@dataclasses.dataclass
class Span:
    start: float = dataclasses.field(default_factory=time.monotonic)
    end: float = math.inf

    def close(self):
        self.end = time.monotonic()

    def overlaps(self, other):
        return self.start <= other.end and other.start <= self.end


class Stream(tls.Load):
    """Repeats a visit at most `rate` times a second, and does not catch up after a pause."""

    def __init__(self, name, visit, rate, threads, limit):
        super().__init__(self.timed_visit, threads, limit)
        self.name, self.visit, self.interval = name, visit, 1 / rate
        self.turn, self.slowest = 0, 0
        self.pausing, self.meeting = False, threading.Barrier(threads + 1)

    @contextlib.contextmanager
    def paused(self):
        """No visit is under way within the with statement."""
        self.pausing = True
        self.meeting.wait(PATIENCE)
        try:
            yield
        finally:
            self.pausing = False
            self.meeting.wait(PATIENCE)

    def timed_visit(self):
        if self.pausing:
            self.meeting.wait()
            self.meeting.wait()
        with self.lock:
            turn = self.turn = max(self.turn + self.interval, time.monotonic())
        time.sleep(max(turn - time.monotonic(), 0))
        span = Span()
        try:
            self.visit()
        except Exception as error:
            error.span = span
            raise
        finally:
            span.close()
            self.slowest = max(self.slowest, span.end - span.start)


def server_gave_up(error):
    """Apache sends an alert, and Dovecot may just hang up. A wrong signature or a timeout is another error."""
    return "INTERNAL_ERROR" in str(error) or isinstance(error, ssl.SSLZeroReturnError | ssl.SSLEOFError)


class Traffic:
    def __init__(self, streams):
        self.streams, self.outages = streams, []

    def __getitem__(self, name):
        return next(stream for stream in self.streams if stream.name == name)

    def succeeded(self):
        return sum(stream.succeeded for stream in self.streams)

    def failed(self):
        return sum(len(stream.failures) for stream in self.streams)

    def check(self):
        """Only a handshake that met an outage may fail, and only because the server gave up."""
        for stream in self.streams:
            for error in list(stream.failures):
                excused = server_gave_up(error) and any(map(error.span.overlaps, self.outages))
                assert excused, f"{stream.name} failed after {error.span.end - error.span.start:.1f} s: {error!r}"

    def go_on(self, count=10):
        """Until each server has completed that many more handshakes."""
        goals = [(stream, stream.succeeded + count) for stream in self.streams]

        def reached():
            self.check()
            return all(stream.succeeded >= goal for stream, goal in goals)

        wait_until(reached, "handshakes", PATIENCE)

    @contextlib.contextmanager
    def outage(self):
        """A time in which fewer than k nodes may answer. A server fails at once until its next trial finds them."""
        self.outages.append(Span())
        yield
        self.go_on(1)
        self.outages[-1].close()

    def wait_for_failures(self):
        before = [(stream, len(stream.failures)) for stream in self.streams]
        wait_until(lambda: all(len(s.failures) > count for s, count in before), "each server to fail", PATIENCE)

    def take_slowest(self):
        """The seconds that the slowest handshake has taken since the last call."""
        slowest = max(stream.slowest for stream in self.streams)
        for stream in self.streams:
            stream.slowest = 0
        return slowest
