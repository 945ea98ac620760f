"""The auditor's reading list names files that exist, at about their length."""

import re

from support.paths import SOURCE


def test_each_file_is_there_and_the_totals_hold():
    page = (SOURCE / "docs/audit.md").read_text()
    assert [path for path in re.findall(r"`(\S+/\S+)`", page) if not (SOURCE / path).exists()] == []
    stated_totals = [int(total.replace(",", "")) for total in re.findall(r"about (\d,\d+)", page)]
    for part, stated_total in zip(page.split("## P-256"), stated_totals, strict=True):
        total = 0
        for path, stated in re.findall(r"(?m)^\| `(\S+)` \| (\d+) \|", part):
            lines = len((SOURCE / path).read_text().splitlines())
            assert abs(lines - int(stated)) <= max(20, lines / 10), f"{path} has {lines} lines"
            total += lines
        assert abs(total - stated_total) <= total / 20
