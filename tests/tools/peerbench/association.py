"""An authority, a provider and members, each with a folder of its own and driven through the real program."""

import contextlib
import json
import sqlite3
import statistics
from fractions import Fraction

from support.processes import Daemon, free_port, run, wait_until


def plain_statistics(values, lower_is_better=False):
    """From the definitions, as exact fractions."""
    ranked = sorted(map(Fraction, values), reverse=lower_is_better)
    return {
        "mean": statistics.mean(ranked),
        "variance": statistics.variance(ranked),
        "minimum" if lower_is_better else "maximum": ranked[-1],
        "median": ranked[(len(ranked) + 1) // 2 - 1],
        "top_quartile": ranked[3 * len(ranked) // 4],
    }


def exact(result):
    return {name: Fraction(text) for name, text in result["exact"].items()}


def failure(result):
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    return result.stderr


def connect(path):
    return contextlib.closing(sqlite3.connect(path, isolation_level=None, timeout=60))


class Member:
    def __init__(self, association, name, home):
        self.association, self.name, self.home = association, name, home

    def run(self, *words, **options):
        return run(self.association.program, *words, "--home", self.home, env=self.association.env, **options)

    def register(self, kpi, *options, **more):
        consent = ["--accept-exact-ranks"] * self.association.exact_ranks
        return self.run("register", kpi, "--roll", self.association.roll, *consent, *options, **more)

    def write(self, text):
        (self.home / "figures.csv").write_text(text)
        return self.home / "figures.csv"

    def start(self, text, *options):
        """Starts to contribute a file."""
        log = self.home / "log"
        log.unlink(missing_ok=True)
        command = [self.association.program, "contribute", self.write(text), "--home", self.home, *options]
        self.job = self.association.cleanup.enter_context(Daemon(command, log))

    def finish(self, code=0):
        assert self.job.process.wait(timeout=200) == code, self.job.output() + self.association.daemon.output()
        return self.job.output()

    def periods(self, kpi):
        return json.loads(self.run("fetch", "--kpi", kpi, "--json").stdout)["kpis"][0]["periods"]

    def ledger(self):
        with connect(self.home / "member.db") as database:
            return database.execute("SELECT bound_until, spent_until FROM kpis").fetchone()

    @contextlib.contextmanager
    def stalled(self):
        """Holds up the member's next write to its ledger, which it makes before it answers SUBMIT and AGREE."""
        with connect(self.home / "member.db") as database:
            database.execute("BEGIN IMMEDIATE")
            yield


class Association:
    """With exact_ranks it defines its KPIs that way, and its members accept that."""

    env = None

    def __init__(self, program, folder, cleanup, exact_ranks=True):
        self.exact_ranks = exact_ranks
        self.program, self.folder, self.cleanup = program, folder, cleanup
        self.state, self.roll, self.port = folder / "provider", folder / "authority" / "roll", free_port()
        self.members = []
        self.token = self.authority("init").stdout.strip()
        provider_token = self.provider("init", "--authority", self.token).stdout.strip()
        self.authority("appoint", f"127.0.0.1:{self.port}", provider_token)

    def authority(self, *words, **options):
        return run(self.program, "authority", *words, "--home", self.roll.parent, env=self.env, **options)

    def provider(self, *words, **options):
        return run(self.program, "provider", *words, "--state", self.state, env=self.env, **options)

    def serve(self, *options):
        command = [self.program, "provider", "run", "--state", self.state, "--listen", f"127.0.0.1:{self.port}"]
        daemon = Daemon([*command, *options], self.folder / "log", self.port, env=self.env)
        self.daemon = self.cleanup.enter_context(daemon)

    def define(self, kpi, *options):
        kind = ["--exact-ranks"] * self.exact_ranks
        self.provider("define", kpi, "--decimals", 2, "--frequency", "quarterly", *kind, *options)

    def admit(self, *names):
        for name in names:
            member = Member(self, name, self.folder / f"member{len(self.members)}")
            self.authority("admit", name, member.run("init", "--authority", self.token).stdout.strip())
            self.members.append(member)
        self.provider("load", self.roll)
        return self.members[-len(names) :]

    def enrol(self, count, *kpis):
        """Each member's trait "size" is its number, with a gap after every fourth, so that cohorts are known."""
        first = len(self.members)
        members = self.admit(*(f"Company {first + i}" for i in range(count)))
        for number, member in enumerate(members, first):
            for kpi in kpis:
                member.register(kpi, "--trait", f"size={number // 4 * 100 + number}")
        return members

    def contribute(self, members, kpi, period, values):
        for member, value in zip(members, values, strict=True):
            member.start(f"period,{kpi}\n{period},{value}\n")

    def compute(self, members, kpi, period, values):
        self.contribute(members, kpi, period, values)
        for member in members:
            member.finish()

    def stall_at_submit(self, members, kpi, period, values):
        """Starts a round. Returns a stack whose closing frees the first member, after all others have submitted."""
        bound_before = members[-1].ledger()[0]
        self.contribute(members[:1], kpi, period, values[:1])
        members[0].job.wait_for_log("waiting", timeout=120)
        stall = self.cleanup.enter_context(contextlib.ExitStack())
        stall.enter_context(members[0].stalled())
        self.contribute(members[1:], kpi, period, values[1:])
        wait_until(lambda: all(member.ledger()[0] > bound_before for member in members[1:]), "submissions", 120)
        return stall

    def stall_at_agree(self, members, kpi, period, values):
        """The same, but the first member has agreed, and closing the stack frees the others."""
        spent_before = members[0].ledger()[1]
        with self.stall_at_submit(members, kpi, period, values):
            stall = self.cleanup.enter_context(contextlib.ExitStack())
            for member in members[1:]:
                stall.enter_context(member.stalled())
        wait_until(lambda: members[0].ledger()[1] > spent_before, "the first member to agree", 120)
        return stall
