"""KPIs of the default kind. Each member's command has ended before the next begins, and the calendar is the test's."""

import contextlib
import csv
import json
import os
import shutil
from fractions import Fraction

import pytest
from support.fleet import calendar_environment
from support.paths import SAMPLES
from tools.peerbench.association import Association, Member, connect, exact, failure, plain_statistics

VALUES = ["12.50", "-3.07", "8", "8", "0", "1407374883553.27", "4.44", "19.99", "-1407374883553.28", "7.1", "8", "0.01"]
SMALL = ["12.5", "-3.07", "8", "8", "0", "5.27", "4.44", "19.99", "6.28", "7.1", "9", "0.01"]


def moments(values):
    return {name: plain_statistics(values)[name] for name in ("mean", "variance")}


class Tallying(Association):
    def __init__(self, program, folder, cleanup, date):
        self.calendar = folder / "calendar"
        self.set_date(date)
        variables = {"FAKETIME_NO_CACHE": "1", "FAKETIME_DISABLE_SHM": "1", "TZ": "UTC"}
        self.env = os.environ | calendar_environment(self.calendar) | variables
        super().__init__(program, folder, cleanup, exact_ranks=False)

    def set_date(self, date):
        draft = self.calendar.with_suffix(".new")
        draft.write_text(f"{date} 12:00:00\n")
        draft.replace(self.calendar)

    def deal(self, *options):
        self.provider("request", self.folder / "request")
        report = self.authority("deal", self.folder / "request", *options).stdout
        self.provider("load", self.roll.with_name("keys"))
        return report

    def status(self):
        return self.provider("status").stdout

    def sql(self, statement, *parameters):
        with connect(self.state / "provider.db") as database:
            return database.execute(statement, parameters).fetchall()


def give(member, period, value, **options):
    return member.run("contribute", member.write(f"period,margin\n{period},{value}\n"), "--period", period, **options)


def give_all(members, period, values):
    for member, value in zip(members, values, strict=True):
        give(member, period, value)


def check_in(members):
    return [member.run("fetch").stderr for member in members]


@pytest.fixture(scope="module")
def dealt(peerbench, tmp_path_factory):
    """Dealing takes seconds, so the tests share copies of one set of folders."""
    folder = tmp_path_factory.mktemp("dealt")
    with contextlib.ExitStack() as cleanup:
        association = Tallying(peerbench, folder, cleanup, "2025-04-02")
        association.define("margin", "--traits", "size", "--buckets", "0,5,7.5,10", "--unit", "%")
        association.serve()
        members = association.enrol(12, "margin")
        assert "no key for 2025-Q1" in give(members[0], "2025-Q1", 1, check=False).stderr
        assert "Nobody can contribute without keys" in association.status()
        assert "up to 2026-Q1, which withstands 3 colluders among\n  Company" in association.deal()
    return folder


@pytest.fixture
def twelve(peerbench, dealt, tmp_path):
    """Twelve members hold a key for "margin", up to 2026-Q1. It is 2 April 2025, and 2025-Q1 closes on 1 May."""
    shutil.copytree(dealt, tmp_path, dirs_exist_ok=True)
    with contextlib.ExitStack() as cleanup:
        association = Tallying(peerbench, tmp_path, cleanup, "2025-04-02")
        association.provider("load", association.roll)
        association.serve()
        for number in range(12):
            association.members.append(Member(association, f"Company {number}", tmp_path / f"member{number}"))
            association.members[-1].register("margin", "--trait", f"size={number}")
        yield association


def test_twelve_members_who_never_meet_get_the_plaintext_mean_and_variance(twelve):
    members = twelve.members[:]
    peers = "".join(sorted(f"  {member.name}\n" for member in members))
    assert f"together with 3 of these members:\n{peers}" in give(members[0], "2025-Q1", 912).stderr
    assert "no key for 2019-Q4" in give(members[0], "2019-Q4", 1, check=False).stderr
    give_all(members[1:6], "2025-Q1", VALUES[1:6])
    twelve.daemon.kill()
    twelve.daemon.start()
    give_all(members[6:11], "2025-Q1", VALUES[6:11])
    give(members[0], "2025-Q1", VALUES[0])
    status = twelve.status()
    assert "2025-Q1, group 1: open until 2025-05-01 00:00 UTC" in status
    assert [line.strip() for line in status.splitlines() if "no value" in line] == ["no value: Company 11"]
    assert members[0].periods("margin") == []

    # Members check in for the first period by contributing to the second.
    twelve.set_date("2025-07-03")
    [newcomer] = twelve.enrol(1, "margin")
    assert "has closed, with another value" in give(members[0], "2025-Q1", 912, check=False).stderr
    assert "has closed, and takes no more" in give(members[11], "2025-Q1", 1, check=False).stderr
    assert "once 8 members have checked in, and 2 have" in twelve.status()
    assert twelve.status().count("not checked in") == 10
    second = [*members[1:], newcomer]
    give_all(second[:4], "2025-Q2", SMALL[:4])
    twelve.daemon.kill()
    twelve.daemon.start()
    give_all(second[4:], "2025-Q2", SMALL[4:])
    assert [exact(result) for result in newcomer.periods("margin")] == [moments(VALUES[:11])]
    assert "contributed before" in give(members[0], "2025-Q1", VALUES[0]).stdout

    twelve.set_date("2025-07-31")
    check_in(members[4:])
    for member in members[0], members[5], members[11], newcomer:
        results = member.periods("margin")
        assert [exact(result) for result in results] == [moments(VALUES[:11]), moments(SMALL)]
        assert [result["contributed"] for result in results] == [member in members[:11], member in second]
    assert members[0].periods("margin")[0]["own"] == 12.5
    [series] = json.loads(twelve.provider("results", "--json").stdout)["kpis"]
    assert [(result["group"], result["count"], exact(result)) for result in series["periods"]] == [
        (1, 11, moments(VALUES[:11])),
        (1, 12, moments(SMALL)),
    ]


def test_eight_of_twelve_get_ranges_and_the_provider_exports_them(twelve):
    members, values = twelve.members[:8], ["-1", "0", "4.99", "5", "7.49", "7.5", "10", "30"]
    give_all(members[:7], "2025-Q1", values[:7])
    assert "until the closing date, 2025-05-01" in failure(twelve.provider("close", "margin", "2025-Q1", check=False))
    twelve.set_date("2025-06-01")
    assert "open past its closing date; it needs the values of 8 key holders, and has 7" in check_in(members[:1])[0]
    assert "with enough values" in failure(twelve.provider("close", "margin", "2025-Q1", check=False))
    assert "open until 2025-06-08 12:00 UTC" in give(members[7], "2025-Q1", values[7]).stdout
    twelve.provider("close", "margin", "2025-Q1")
    check_in(members)

    [result] = members[0].periods("margin")
    assert [bucket["count"] for bucket in result["buckets"]] == [1, 2, 2, 1, 2]
    assert result["ranges"] == {
        "bottom_quartile": {"from": 0, "to": 4.99},
        "median": {"from": 5, "to": 7.49},
        "top_quartile": {"from": 10, "to": None},
    }
    assert (exact(result), result["median"]) == (moments(values), None)
    table = members[3].run("fetch", "--html", twelve.folder / "report.html").stdout
    assert " ".join(table.splitlines()[-1].split()).startswith(
        "2025-Q1 8 5.00 0.00 to 4.99 5.00 to 7.49 at least 10.00"
    )
    assert "in the median's range" in table and "5.00 to 7.49" in (twelve.folder / "report.html").read_text()

    [row] = csv.DictReader(twelve.provider("results", "--csv").stdout.splitlines())
    assert Fraction(row.pop("mean")) == moments(values)["mean"]
    assert float(row.pop("variance")) == pytest.approx(float(moments(values)["variance"]), abs=1e-4)
    assert ",".join(row.values()) == "margin,%,2025-Q1,1,8,,,,0.00,4.99,5.00,7.49,10.00,"
    assert " ".join(twelve.provider("results").stdout.splitlines()[-1].split()).startswith("2025-Q1 1 8 0.00 to 4.99")


def test_keys_are_replaced_without_losing_an_open_period_and_old_shares_are_erased(twelve):
    members = twelve.members[:]
    assert "must deal again" not in twelve.status()
    twelve.set_date("2026-03-04")
    assert "until 2026-04-02\n  Nobody can contribute after that" in twelve.status()
    twelve.set_date("2026-04-01")
    give_all(members[:5], "2026-Q1", SMALL[:5])
    assert "The period that is running has no keys yet" in twelve.status()
    assert "no key for 2026-Q2" in give(members[0], "2026-Q2", 1, check=False).stderr
    first_keys = set(members[0].home.glob("share-key-*"))

    members[4].run("leave", "margin")
    assert not list(members[4].home.glob("share-key-*"))
    twelve.provider("request", twelve.folder / "stale")
    twelve.authority("revoke", "Company 3")
    assert "revoked Company 3" in failure(twelve.authority("deal", twelve.folder / "stale", check=False))
    newcomers = twelve.enrol(2, "margin")
    twelve.provider("request", twelve.folder / "request")
    refused = twelve.authority("deal", twelve.folder / "request", "--colluders", 8, check=False)
    assert "a group of 12 withstands 3 to 7 colluders" in failure(refused)
    report = twelve.deal("--colluders", 4)
    assert "up to 2027-Q1" in report and "Company 13" in report and "in no group: Company 4" in report
    twelve.provider("load", twelve.roll.with_name("keys"))

    staying = members[:3] + members[5:]
    assert "together with 2 of these" in give(members[5], "2026-Q1", SMALL[5]).stderr  # one holder is revoked
    give_all(members[6:], "2026-Q1", SMALL[6:])
    twelve.set_date("2026-07-01")
    assert "together with 4 of these" in give(newcomers[0], "2026-Q2", 0).stderr
    give_all(staying[:8], "2026-Q2", range(1, 9))
    twelve.set_date("2026-08-01")
    check_in(newcomers + staying[:7])
    expected = [moments(SMALL[:3] + SMALL[5:]), moments(range(9))]
    assert [exact(result) for result in members[0].periods("margin")] == expected

    # The leaver comes back as a newcomer, although it is shown the key that it once held.
    members[4].register("margin", "--trait", "size=4")
    assert [exact(result) for result in members[4].periods("margin")] == expected
    assert "You are a newcomer" in give(members[4], "2026-Q3", 1).stderr

    # The first key retires 90 days after the closing date of 2026-Q2.
    assert len(first_keys) == 2 and all(path.exists() for path in first_keys)
    twelve.set_date("2026-10-29")
    twelve.daemon.stop()
    assert "the provider" in failure(members[0].run("fetch", check=False))
    assert sum(path.exists() for path in first_keys) == 1
    assert "the provider" in failure(give(members[0], "2026-Q3", 1, check=False))
    twelve.daemon.start()
    assert [exact(result) for result in members[0].periods("margin")] == expected


def test_a_provider_that_rewrites_its_database_gets_no_second_sum(twelve):
    """Three members help it, and forget what they have pledged. It wants the sums with and without the last member."""
    members = twelve.members
    give_all(members, "2025-Q1", SMALL)
    twelve.sql("UPDATE tallies SET closes_at = 1")
    assert "by this member's clock the period is open until 2025-05-01" in check_in(members[:1])[0]

    twelve.set_date("2025-05-01")
    check_in(members[:8])
    assert twelve.sql("SELECT stage FROM tallies") == [(2,)]
    twelve.sql("DELETE FROM submissions WHERE rowid = (SELECT max(rowid) FROM submissions)")
    twelve.sql("DELETE FROM check_ins")
    twelve.sql("UPDATE tallies SET stage = 0")

    def forget(member):
        with connect(member.home / "member.db") as database:
            database.execute("DELETE FROM pledges")

    for colluder in members[:3]:
        forget(colluder)
    *notes, victims = check_in(members)
    assert ["already helped to open other" in text for text in notes] == [False] * 3 + [True] * 5 + [False] * 3
    assert "not checked in: the provider accepted this member's value" in victims
    assert "once 8 members have checked in, and 6 have" in twelve.status()

    # It stops showing the victim that list.
    twelve.sql("UPDATE places SET has_share = FALSE")
    assert "warning: margin 2025-Q1: the provider accepted this member's value" in check_in(members[11:])[0]
    twelve.set_date("2025-09-01")
    assert "has long had no result" in check_in(members[10:11])[0]
    twelve.sql("UPDATE places SET has_share = TRUE")

    # Past the bound it succeeds, and the victim is told so every time.
    forget(members[3])
    forget(members[4])
    check_in(members[3:5])
    [series] = json.loads(twelve.provider("results", "--json").stdout)["kpis"]
    assert exact(series["periods"][0]) == moments(SMALL[:11])
    assert all("and then left it out" in text for text in check_in(members[11:] * 2))

    twelve.sql("DELETE FROM submissions WHERE rowid = (SELECT max(rowid) FROM submissions)")
    assert "does not verify" in failure(members[9].run("fetch", check=False))


def test_each_peer_group_has_its_own_key_and_a_newcomer_joins_the_nearest(peerbench, tmp_path):
    with contextlib.ExitStack() as cleanup:
        association = Tallying(peerbench, tmp_path, cleanup, "2025-04-02")
        kpi = "=margin"
        association.define(kpi, "--traits", "size", "--group-size", 8, "--lower-is-better", "--buckets", "2,4,6")
        association.serve()
        members = association.enrol(16, kpi)
        association.admit(*(f"Idle {number}" for number in range(3)))
        assert association.deal().count(f"{kpi}, in no group: Idle") == 3
        members += association.enrol(1, kpi)
        for number, member in enumerate(members):
            sent = member.run("contribute", member.write(f"period,{kpi}\n2025-Q1,{number}\n"))
            assert ("You are a newcomer" in sent.stderr) == (number == 16)
        association.set_date("2025-05-01")
        check_in(members[:6] + members[8:14])

        [low], [high] = members[0].periods(kpi), members[16].periods(kpi)
        assert (exact(low), exact(high)) == (moments(range(8)), moments(range(8, 17)))
        assert low["ranges"]["top_quartile"] == {"from": None, "to": 1.99}
        assert low["ranges"]["median"] == {"from": 4, "to": 5.99}
        rows = csv.DictReader(association.provider("results", "--csv").stdout.splitlines())
        assert sorted((row["kpi"], row["count"]) for row in rows) == [("'=margin", "8"), ("'=margin", "9")]

        # The provider swaps the groups' keys, to hide the largest company among the smallest.
        association.sql("UPDATE places SET group_key = 3 - group_key")
        for words in ["fetch"], ["contribute", members[15].write(f"period,{kpi}\n2024-Q4,87654\n")]:
            assert "the key of another group" in failure(members[15].run(*words, check=False))


def test_a_provider_cannot_choose_among_the_keys_of_two_deals(twelve):
    """It replays the first offers in its second request, and leaves the last member out."""
    first, second, *_, last = members = twelve.members
    offers = twelve.sql("SELECT * FROM offers")
    [first_key] = first.home.glob("share-key-*")
    give_all([first, second, last], "2025-Q1", [1, 2, 3])

    twelve.set_date("2025-10-01")
    for offer in offers:
        twelve.sql("REPLACE INTO offers VALUES (?, ?, ?)", *offer)
    twelve.sql("DELETE FROM offers WHERE member = (SELECT member FROM peers ORDER BY rowid DESC)")
    assert "margin, in no group: Company 11" in twelve.deal()
    assert "left this member out" in failure(give(last, "2025-Q3", 1, check=False))

    # It moves the first period to the second deal.
    twelve.sql("DELETE FROM submissions")
    assert "already submitted under another key" in failure(give(first, "2025-Q1", 1, check=False))
    give_all(members[2:10], "2025-Q1", range(8))
    twelve.provider("close", "margin", "2025-Q1")
    check_in(members[2:10])
    fetched = second.run("fetch")
    assert "under another key than this member's value" in fetched.stderr and "No results yet" in fetched.stdout

    # It hides the second deal, which binds from the next period on.
    twelve.set_date("2026-04-01")
    twelve.sql("UPDATE group_keys SET retirement = 0 WHERE id = 2")
    assert "has replaced this key" in failure(give(first, "2026-Q1", 1, check=False))
    twelve.set_date("2026-10-29")
    first.run("fetch")
    assert not first_key.exists()


def test_a_key_with_too_few_holders_or_too_many_revoked_takes_no_values(twelve):
    members = twelve.members
    for number in range(8, 12):
        twelve.authority("revoke", f"Company {number}")
    twelve.provider("load", twelve.roll)
    assert "withstands 3 of its holders, and 4 have been revoked" in failure(
        give(members[0], "2025-Q1", 1, check=False)
    )

    members[7].run("leave", "margin")
    members[7].register("margin", "--trait", "size=7")
    assert "too few holders" in failure(give(members[0], "2025-Q1", 1, check=False))
    status = twelve.status()
    assert "8 members, 7 hold the key" in status and "Too few holders" in status and "2025-Q1," not in status


def test_the_stored_folders_of_a_tallied_kpi_open(peerbench, tmp_path):
    """Eight members gave 1 to 8 for 2025-Q1, and twice that for 2025-Q2, which needs the first one to check in."""
    shutil.copytree(SAMPLES / "peerbench" / "tallied-v1", tmp_path, dirs_exist_ok=True)
    with contextlib.ExitStack() as cleanup:
        association = Tallying(peerbench, tmp_path, cleanup, "2025-08-01")
        association.provider("load", association.roll)
        association.provider("load", association.roll.with_name("keys"))
        association.serve()
        member = Member(association, "Company 0", tmp_path / "member0")
        assert "margin 2025-Q2: checked in" in member.register("margin", "--trait", "size=0").stderr
        results = member.periods("margin")
        assert [exact(result) for result in results] == [moments(range(1, 9)), moments(range(2, 18, 2))]
        assert [(result["own"], result["ranges"]["median"]["to"]) for result in results] == [(1, 4.99), (2, None)]
        refused = association.authority("deal", tmp_path / "request", "--colluders", 4, check=False)
        assert "margin, group 1: a group of 8 withstands" in failure(refused)


def test_a_name_has_one_kpi_in_all_its_spellings(peerbench, tmp_path):
    with contextlib.ExitStack() as cleanup:
        association = Tallying(peerbench, tmp_path, cleanup, "2025-04-02")
        association.define("Überstunden")
        twin = ["define", "überstunden", "--decimals", 2, "--frequency", "quarterly"]
        assert "another spelling" in failure(association.provider(*twin, check=False))
        association.serve()
        [member] = association.admit("Company")
        assert "Registered for Überstunden" in member.register("u\u0308berstunden").stdout
        assert member.periods("überSTUNDEN") == []
        assert "1 members" in association.provider("status", "--kpi", "überstunden").stdout

        # A twin would have pledges of its own, and take the same column.
        association.sql("DELETE FROM kpis")
        association.provider(*twin)
        assert "another spelling" in failure(member.register("überstunden", check=False))


@pytest.mark.parametrize(
    "options, cause",
    [
        ("--buckets 5,1", "must ascend"),
        ("--buckets 1,,2", "--buckets: "),
        ("--buckets 1.234", "too many digits"),
        ("--buckets " + ",".join(map(str, range(32))), "at most 31"),
        ("--closes-after 30", "whole days, such as 45d"),
        ("--quartile-mean", "needs --exact-ranks"),
        ("--exact-ranks --buckets 1", "goes with none of"),
        ("--group-size 121", "at most 120"),
        ("--unit sixteen-letters!", "its unit 15"),
    ],
)
def test_a_definition_is_refused_by_name(empty_association, options, cause):
    words = ["define", "margin", "--decimals", 2, "--frequency", "yearly", *options.split()]
    assert cause in failure(empty_association.provider(*words, check=False))
