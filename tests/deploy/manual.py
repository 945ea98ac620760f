"""The commands in the manual, read from the manual."""

import re
from dataclasses import dataclass

from support.machines import USER
from support.paths import SOURCE


@dataclass(frozen=True)
class Block:
    heading: str
    machine: str
    user: str
    script: str


def blocks(page) -> list[Block]:
    """Each fenced block of a page. Its first line must say where it runs."""
    found, heading = [], None
    for match in re.finditer(r"(?ms)^#+ (.*?)$|^```\w*\n(.*?)^```$", (SOURCE / "docs" / page).read_text()):
        if match[1]:
            heading = match[1]
            continue
        place = re.match(r"# On (?:your machine|(\w+), as root)\n", match[2])
        assert place, f"{page} does not say where to run:\n{match[2]}"
        found.append(Block(heading, place[1] or "admin", "root" if place[1] else USER, match[2]))
    return found


def section(page, heading) -> list[Block]:
    found = [block for block in blocks(page) if block.heading == heading]
    assert found, f"{page} has no commands under {heading!r}"
    return found
