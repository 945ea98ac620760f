"""A provider and its members as separate processes, with restarts and drop-outs."""

import contextlib
import os
import re
import struct
from pathlib import Path

import pytest
from tools.peerbench.association import exact, plain_statistics

VALUES = ["12.50", "-3.07", "8", "8", "0", "1407374883553.27", "4.44", "19.99", "-1407374883553.28", "7.1", "8", "0.01"]
SMALL = ["12.5", "-3.07", "8", "8", "0", "5.27", "4.44", "19.99", "6.28", "7.1", "9", "0.01"]


def test_twelve_members_get_the_plaintext_statistics_across_provider_crashes(association):
    members = association.enrol(12, "margin")
    periods = {"2024-Q1": VALUES, "2024-Q2": SMALL, "2024-Q3": VALUES[:6] + SMALL[:6]}
    association.compute(members, "margin", "2024-Q1", periods["2024-Q1"])

    for period, stall in ("2024-Q2", association.stall_at_submit), ("2024-Q3", association.stall_at_agree):
        with stall(members, "margin", period, periods[period]):
            association.daemon.kill()
            association.daemon.start()
        for member in members:
            assert f"margin {period}: contributed, with 12 members" in member.finish()
    log = association.daemon.output()
    assert log.count("2024-Q2, group 1: a run begins") == 2
    assert log.count("2024-Q3, group 1: a run begins") == log.count("2024-Q3, group 1: resuming") == 1

    assert association.daemon.stop() == 0
    association.daemon.start()
    for number, member in enumerate(members):
        results = member.periods("margin")
        assert [result["period"] for result in results] == list(periods)
        for result, values in zip(results, periods.values(), strict=True):
            assert exact(result) == plain_statistics(values)
            assert (result["count"], result["contributed"], result["own"]) == (12, True, float(values[number]))


def test_groups_and_kpis_run_at_the_same_time(association):
    association.define("margin", "--traits", "size", "--group-size", 8)
    association.define("cost", "--traits", "size", "--group-size", 8, "--lower-is-better")
    members = association.enrol(16, "margin", "cost")
    for number, member in enumerate(members):
        member.start(f"Period;Cost;Margin\nQ1 2024;1;1\nQ2 2024;{number * number},5;{number}\n")
    for member in members:
        member.finish()

    for group in range(8), range(8, 16):
        member = members[group[0]]
        assert [exact(result) for result in member.periods("margin")] == [plain_statistics(group)]
        costs = [f"{number * number}.5" for number in group]
        assert [exact(result) for result in member.periods("cost")] == [plain_statistics(costs, lower_is_better=True)]


def test_a_member_who_never_comes_costs_its_cohort(association):
    members = association.enrol(12, "margin")
    association.daemon.stop()
    association.serve("--gather", "100ms")
    association.contribute(members[:11], "margin", "2024-Q1", SMALL[:11])
    for member in members[:8]:
        member.finish()
    for member in members[8:11]:
        assert "computed without this member" in member.finish(1)
    [result] = members[8].periods("margin")
    assert (exact(result), result["contributed"]) == (plain_statistics(SMALL[:8]), False)


@pytest.mark.slow
def test_a_member_who_dies_before_submitting_costs_its_cohort(association):
    members = association.enrol(12, "margin")
    association.daemon.stop()
    association.serve("--step-timeout", "12s")  # the others must never miss it, even while the disk stalls
    with association.stall_at_submit(members, "margin", "2024-Q1", SMALL):
        members[0].job.kill()
    for member in members[4:]:
        member.finish()
    association.daemon.wait_for_log("Company 0 has dropped out")
    assert exact(members[4].periods("margin")[0]) == plain_statistics(SMALL[4:])


def test_a_run_whose_key_is_lost_is_repeated_only_by_those_who_had_not_agreed(association):
    members = association.enrol(12, "margin")
    with association.stall_at_agree(members, "margin", "2024-Q1", SMALL):
        for member in members:
            member.job.kill()
    association.daemon.stop()
    association.serve("--gather", "100ms")
    association.contribute(members, "margin", "2024-Q1", SMALL)
    assert "cannot contribute again" in members[0].finish(1)
    for member in members[4:]:
        member.finish()
    assert exact(members[4].periods("margin")[0]) == plain_statistics(SMALL[4:])


def test_a_changed_value_does_not_pass_for_the_one_in_the_result(association):
    members = association.enrol(8, "margin")
    with association.stall_at_agree(members, "margin", "2024-Q1", SMALL[:8]):
        members[1].job.kill()
    association.contribute(members[1:2], "margin", "2024-Q1", [99])
    assert "another value was contributed before" in members[1].finish(1)
    [result] = members[1].periods("margin")
    assert (exact(result), result["own"]) == (plain_statistics(SMALL[:8]), float(SMALL[1]))


def test_the_mates_of_a_revoked_member_rest_four_periods(association):
    members = association.enrol(12, "margin")
    association.compute(members, "margin", "2023-Q1", SMALL)
    association.authority("revoke", "Company 11")
    association.provider("load", association.roll)
    assert "revoked" in members[11].run("fetch", check=False).stderr

    members = members[:11] + association.enrol(1, "margin")
    association.contribute(members[8:9], "margin", "2024-Q1", [1])
    assert "rest for 4 periods" in members[8].finish(1)
    association.contribute(members[8:9], "margin", "2024-Q2", [1])
    members[8].job.wait_for_log("of 12 members", timeout=120)
    association.compute(members[:8] + members[9:], "margin", "2024-Q2", SMALL[:11])
    assert [exact(result) for result in members[0].periods("margin")] == [
        plain_statistics(SMALL),
        plain_statistics([1, *SMALL[:11]]),
    ]


def memory_of(daemon):
    """Every writable mapping, also those that core dumps leave out, but not a sanitizer's vast shadow."""
    process = Path("/proc", str(daemon.process.pid))
    with open(process / "mem", "rb", buffering=0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", (process / "maps").read_text(), re.M):
            if int(end, 16) - int(start, 16) < 1 << 27:
                with contextlib.suppress(OSError):  # it has been unmapped since
                    yield os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))


def test_the_provider_never_holds_the_private_key(association):
    members = association.enrol(8, "margin")
    with association.stall_at_agree(members, "margin", "2024-Q1", SMALL[:8]):
        seen = list(memory_of(association.daemon))
        known_to_member = b"".join(memory_of(members[0].job))
    for member in members:
        member.finish()

    # A public key holds its degree, its size and then N. A member holds p, as limbs that end in 3 modulo 4.
    header = re.escape(struct.pack("IN", 1, 256))
    moduli = {found for region in seen for found in re.findall(header + rb"([\x80-\xff].{255})", region, re.S)}
    candidates = {
        int.from_bytes(known_to_member[match.start() - 127 : match.start() + 1], "little")
        for match in re.finditer(rb"[\xc0-\xff]", known_to_member)
        if match.start() % 8 == 7
    }
    primes = {p for p in candidates for modulus in moduli if p > 1 and int.from_bytes(modulus, "big") % p == 0}
    assert len(primes) == 2, "the search must find the key where it is"

    seen += [*memory_of(association.daemon), association.daemon.log.read_bytes()]
    seen += [path.read_bytes() for path in association.state.iterdir()]
    for prime in primes:
        for trace in prime.to_bytes(128, "big"), prime.to_bytes(128, "little"), b"%x" % prime, b"%d" % prime:
            assert not any(trace[48:80] in region for region in seen)
