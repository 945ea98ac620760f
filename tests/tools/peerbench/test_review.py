"""What contribute shows and asks before it sends."""

import datetime
import os
import pty
import subprocess

import pytest
from support.terminal import converse
from tools.peerbench.association import connect

SHEET = "period,margin\n2024-Q1,5.5\n2024-Q2,6.2549\n"
SHOWN = "margin for 2024-Q2: 6.25 (rounded, from row 3)"
SENT = "too few members"  # the provider's answer to a lone member


@pytest.fixture
def member(association):
    return association.enrol(1, "margin")[0]


def remembered(member):
    with connect(member.home / "member.db") as database:
        return [value for (value,) in database.execute("SELECT value FROM own_values ORDER BY period")]


def command(member, text, *options):
    return [member.association.program, "contribute", member.write(text), "--home", member.home, *options]


def test_a_dry_run_needs_no_provider_and_keeps_nothing(member):
    member.association.daemon.stop()
    now = datetime.datetime.now(datetime.UTC)
    budget = f"{now.year + 1}-Q2,9\n"
    assert member.run("contribute", member.write(SHEET + budget), "--dry-run").stdout == SHOWN + "\n"
    assert remembered(member) == []


def test_a_terminal_is_asked_first(member):
    for answer in "", "no":
        code, shown = converse(command(member, SHEET), ("[y/N]", answer))
        assert (code, SHOWN in shown, "nothing was sent" in shown, remembered(member)) == (1, True, True, [])
    assert SENT in converse(command(member, SHEET), ("[y/N]", "Y"))[1]
    assert remembered(member) == [550, 625]

    shown = converse(command(member, SHEET, "--yes"))[1]
    assert SHOWN in shown and SENT in shown


def test_scripts_and_background_jobs_are_not_asked(member):
    said = member.run("contribute", member.write(SHEET), check=False, stdin=subprocess.DEVNULL).stderr
    assert SHOWN in said and SENT in said
    assert SENT in converse(["sh", "-mc", '"$@" & wait', "sh", *command(member, SHEET)])[1]


def test_what_is_open_is_asked_at_a_terminal(member):
    words = command(member, "", "--dry-run")
    words[2].write_text("period;margin;note\n2024-Q1;731.400;für\n", "cp1252")
    ours, theirs = pty.openpty()
    os.write(ours, b"1\n7\n2\n")
    result = subprocess.run(words, stdin=theirs, capture_output=True, text=True, timeout=120)
    os.close(ours)
    os.close(theirs)
    assert result.stdout == "margin for 2024-Q1: 731400 (row 2)\n", result.stderr
    assert "1) Excel's" in result.stderr and result.stderr.count("Type a number") == 3


def test_stored_names_match_their_own_columns(association):
    [member] = association.enrol(1)
    for kpi in "Maße", "Masse", "Übrige":
        association.define(kpi)
        member.register(kpi)
    file = member.write("")
    file.write_text("period;MASSE;übrige\n2024-Q1;1;2\n", "cp1252")
    result = member.run("contribute", file, "--dry-run", "--encoding", "windows-1252")
    read = [line.split()[::3] for line in result.stdout.splitlines()]
    assert read == [["Masse", "1"], ["Übrige", "2"]]
    assert 'no column "Maße"' in result.stderr
    names = [member.run("fetch", "--kpi", typed).stdout.split()[0] for typed in ("maße", "MASSE", "übrige")]
    assert names == ["Maße", "Masse", "Übrige"]
    assert "spell it exactly" in member.run("fetch", "--kpi", "MAẞE", check=False).stderr
