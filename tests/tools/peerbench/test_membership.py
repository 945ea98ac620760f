"""Who may do what, and what a member is shown."""

import contextlib
import json
import os
import shutil
import stat
from html.parser import HTMLParser

import pytest
from support.paths import SAMPLES
from support.processes import run
from tools.peerbench.association import Association, Member, connect, exact, failure, plain_statistics

ONE_TO_EIGHT = range(1, 9)


@pytest.fixture
def unasked(peerbench, tmp_path):
    """The first release's folders: eight members gave "margin" and the threshold KPI "wage" the values 1 to 8."""
    shutil.copytree(SAMPLES / "peerbench" / "v1", tmp_path, dirs_exist_ok=True)
    with contextlib.ExitStack() as cleanup:
        association = Association(peerbench, tmp_path, cleanup)
        association.members.append(Member(association, "Company 0", tmp_path / "member0"))
        association.provider("load", association.roll)
        association.serve()
        with connect(tmp_path / "member0" / "member.db") as database:  # only the port is new
            database.execute("UPDATE roll SET encoding = ?", [association.roll.read_bytes()])
        yield association


@pytest.fixture
def stored(unasked):
    unasked.members[0].register("margin", "--trait", "size=0")
    return unasked


def rows_of(path):
    with connect(path) as database:
        names = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {name: database.execute(f"SELECT * FROM {name}").fetchall() for name in names if name != "roll"}


def test_the_first_releases_folders_open(unasked, tmp_path_factory):
    [member] = unasked.members
    [margin], [wage] = member.periods("margin"), member.periods("wage")
    assert (exact(margin), margin["own"], margin["contributed"]) == (plain_statistics(ONE_TO_EIGHT), 1, True)
    assert (wage["mean"], wage["variance"], wage["maximum"]) == (4.5, 6, None)
    assert "threshold key" in member.register("wage").stdout
    assert "group 1: 8 members, 8 contributing, latest result 2024-Q1" in unasked.provider("status").stdout
    assert len(unasked.authority("list").stdout.splitlines()) == 8
    exported = json.loads(unasked.provider("results", "--json").stdout)["kpis"]
    assert [exact(series["periods"][0]) for series in exported] == [exact(margin), exact(wage)]

    original = shutil.copytree(SAMPLES / "peerbench" / "v1", tmp_path_factory.mktemp("original"), dirs_exist_ok=True)
    for name in "provider/provider.db", "member0/member.db":
        before, after = rows_of(original / name), rows_of(unasked.folder / name)
        assert {table: after[table] for table in before} == before


def test_a_member_of_a_stored_kpi_is_asked_once_about_its_risks(unasked):
    [member] = unasked.members
    file = member.write("period,margin,wage\n2024-Q1,1,1\n")
    refused = failure(member.run("contribute", file, check=False))
    assert "any one member can read your value" in refused and "together with 3 of its 8 holders" in refused
    assert refused.count("--accept-exact-ranks") == 2
    assert "never replaced" in member.run("contribute", file, "--kpi", "wage", "--accept-exact-ranks").stderr

    refused = member.run("contribute", file, check=False)
    assert (refused.returncode, refused.stdout) == (1, "wage 2024-Q1: contributed before, with 8 members\n")
    assert "can read your value" in member.run("contribute", file, "--accept-exact-ranks").stderr
    assert "read your value" not in member.run("contribute", file).stderr


def test_a_member_of_a_stored_kpi_is_asked_once_on_a_terminal(unasked):
    [member] = unasked.members
    file = member.write("period,margin\n2024-Q1,1\n")
    keyboard, terminal = os.openpty()
    with open(keyboard, "w") as typed, open(terminal) as stdin:
        print("no\nyes\nno", file=typed, flush=True)
        results = [member.run("contribute", file, "--yes", stdin=stdin, check=False) for _ in range(3)]
    assert [(each.returncode, "on these terms?" in each.stderr) for each in results] == [
        (1, True),
        (0, True),
        (0, False),
    ]


@pytest.mark.parametrize("answer, code", [("", 1), ("no", 1), ("Yes", 0)])
def test_registering_for_exact_ranks_asks_on_a_terminal(association, answer, code):
    [member] = association.admit("Company")
    keyboard, terminal = os.openpty()
    with open(keyboard, "w") as typed, open(terminal) as stdin:
        print(answer, file=typed, flush=True)
        words = ["register", "margin", "--trait", "size=1", "--roll", association.roll]
        result = member.run(*words, stdin=stdin, check=False)
    assert (result.returncode, "can read your value" in result.stderr) == (code, True)
    assert ("1 members" in association.provider("status").stdout) == (code == 0)


def test_an_earlier_releases_threshold_key_takes_no_new_member(stored):
    [newcomer] = stored.admit("Newcomer")
    assert "from before release 0.4.0" in failure(newcomer.register("wage", check=False))


def test_a_period_is_contributed_once(stored):
    [member] = stored.members
    assert "contributed before" in member.run("contribute", member.write("period,margin\n2024-Q1,1\n")).stdout
    for row, cause in ("2024-Q1,2", "another value"), ("2023-Q4,1", "cannot contribute again"):
        assert cause in failure(member.run("contribute", member.write(f"period,margin\n{row}\n"), check=False))
    assert member.periods("margin")[0]["own"] == 1


def test_a_newcomer_fetches_while_all_others_are_offline_but_cannot_contribute_alone(stored):
    [newcomer] = stored.admit("Newcomer")
    newcomer.register("Margin", "--trait", "SIZE=3")
    file = newcomer.write("period,margin\n2024-Q1,7.5\n2024-Q2,1\n")
    assert "not yet contribute" in failure(newcomer.run("contribute", file, check=False))

    [result] = newcomer.periods("margin")
    assert (exact(result), result["own"], result["contributed"]) == (plain_statistics(ONE_TO_EIGHT), 7.5, False)
    row = " ".join(newcomer.run("fetch").stdout.splitlines()[-1].split())
    assert row == "2024-Q1 8 7.50 4.00 7.00 8.00 4.5000 6.0000 in the top quartile (without your value)"


def test_a_value_that_is_in_no_result_can_be_corrected(stored):
    [member] = stored.members
    [newcomer] = stored.admit("Newcomer")
    newcomer.register("margin", "--trait", "size=3")
    newcomer.run("contribute", newcomer.write("period,margin\n2024-Q1,17.5\n"), check=False)
    with connect(newcomer.home / "member.db") as database:  # as after it has submitted a later period
        database.execute("UPDATE kpis SET bound_until = ?", [2024 * 12 + 4])
    for each in member, newcomer:
        each.run(
            "contribute", each.write("period,margin\n2023-Q4,1\n2024-Q1,7.5\n"), "--period", "2023-Q4", check=False
        )
    assert [each.periods("margin")[0]["own"] for each in (member, newcomer)] == [1, 7.5]


def test_an_altered_or_misfiled_result_is_refused(stored):
    [member] = stored.members
    with connect(stored.state / "provider.db") as database:
        [margin], [wage] = database.execute("SELECT result FROM runs ORDER BY kpi")
        last_of_totals = 5 + int.from_bytes(margin[1:5], "big") + 127
        altered = bytearray(margin)
        altered[last_of_totals] ^= 1
        for result, cause in (altered, "does not verify"), (wage, "not of margin"):
            database.execute("UPDATE runs SET result = ?", [result])
            assert cause in failure(member.run("fetch", "--kpi", "margin", check=False))


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, text):
        self.texts.append(text)


def test_the_report_is_self_contained_and_names_stay_text(stored, tmp_path):
    name, kpi = '<script src="x">&amp; Söhne', "<img src=x>'; DROP TABLE kpis; --"
    [member] = stored.admit(name)
    stored.define(kpi)
    member.register(kpi)
    member.register("margin", "--trait", "size=3")
    member.run("contribute", member.write("period,margin\n2024-Q1,-123456.78\n"), check=False)  # it is only remembered
    report = tmp_path / "report.html"
    result = json.loads(member.run("fetch", "--html", report, "--json").stdout)
    assert [series["name"] for series in result["kpis"]] == [kpi, "margin"]

    page = Page(report.read_text())
    assert {f"{name} against its peers", kpi, "Median, 2024-Q1: 4.00", "-123,456.78", "4.5000"} <= set(page.texts)
    assert not {"script", "img", "link"} & set(page.tags) and not {"src", "href"} & page.attributes
    for private in report, member.home / "member.db", member.home / "identity":
        assert stat.S_IMODE(private.stat().st_mode) == 0o600


def test_a_changed_definition_and_a_second_process_are_refused(stored):
    [member] = stored.members
    member.start("period,margin\n2024-Q2,1\n")
    member.job.wait_for_log("waiting, with 1 of 8", timeout=120)
    assert "already" in failure(member.run("contribute", member.home / "figures.csv", check=False))

    redefine = ["define", "margin", "--decimals", 3, "--frequency", "quarterly"]
    assert "another definition" in failure(stored.provider(*redefine, check=False))
    with connect(stored.state / "provider.db") as database:
        database.execute("UPDATE kpis SET name = 'old' WHERE name = 'margin'")
    stored.provider(*redefine)
    assert "changed the definition" in failure(member.register("margin", check=False))


def test_leaving_dissolves_the_cohort(stored):
    [member] = stored.members
    member.run("leave", "margin")
    assert "7 members, 4 contributing" in stored.provider("status").stdout
    assert "not registered" in failure(member.run("fetch", "--kpi", "margin", check=False))


def test_only_the_roll_admits(association, peerbench, tmp_path):
    older = shutil.copy(association.roll, tmp_path / "older")
    [member] = association.enrol(1, "margin")
    stranger = Member(association, "Stranger", tmp_path / "stranger")
    token = stranger.run("init", "--authority", association.token).stdout.strip()
    assert "roll lacks this member" in failure(stranger.register("margin", check=False))
    assert "newer roll" in failure(association.provider("load", older, check=False))

    run(peerbench, "authority", "init", "--home", tmp_path / "other")
    run(peerbench, "authority", "admit", "Stranger", token, "--home", tmp_path / "other")
    assert "another authority" in failure(association.provider("load", tmp_path / "other" / "roll", check=False))

    own_token = member.run("init", "--authority", association.token).stdout.strip()
    for name, given, cause in [
        ("company 0", token, "member already"),
        ("Twin", own_token, "belong to the member Company 0"),
        ("Cut", token[:-2], "incomplete or mistyped"),
        ("Authority", association.token, "the member's token is needed"),
    ]:
        assert cause in failure(association.authority("admit", name, given, check=False))


@pytest.mark.parametrize(
    "text, cause",
    [
        ("period,margin\n2024-Q1,1.234\n", "Give --decimal-mark"),
        ("period,margin\n2024-Q1,1407374883553.28\n", "row 2: margin: out of range"),
        ("period,margin\n2024-Q1,1\n2024-Q2,\n", "row 3: margin is empty"),
        ("period,margin\n2024-Q1,1\nQ1/2024,2\n", "row 3: margin has a value for 2024-Q1 already"),
        ("period,margin\n2024-01,1\n", 'row 2: "2024-01" is not a period'),
        ("period,margin\n2999-Q1,1\n", "no row for a period that has ended"),
        ("margin\n1\n", 'no column "period"'),
        ("period,other\n2024-Q1,1\n", "none of this member's KPIs"),
        ("period,margin\n2024-Q1,1\n", "too few members"),
    ],
)
def test_a_contribution_is_refused_by_name(association, text, cause):
    [member] = association.enrol(1, "margin")
    assert cause in failure(member.run("contribute", member.write(text), check=False))
