"""No command enters the operator's manual without a test that follows it."""

from pathlib import Path

import pytest

from deploy import manual

PAGES = ["audit-log.md", "setup.md", "adopt.md", "encryption-at-rest.md", "renewal.md", "monitoring.md", "runbooks.md"]


@pytest.mark.parametrize("page", PAGES)
def test_a_test_names_each_section_that_has_commands(page):
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("test_*.py"))
    headings = {block.heading for block in manual.blocks(page)}
    assert headings
    assert [heading for heading in headings if f'"{heading}"' not in tests] == []
