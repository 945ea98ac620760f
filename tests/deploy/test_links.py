"""Each link within the manual leads to a file and a heading that exist."""

import re

from support.paths import SOURCE


def prose(page) -> str:
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text())


def anchors(page) -> set[str]:
    headings = re.findall(r"(?m)^#+ (.*)$", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_has_a_target():
    pages = [*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))]
    assert len(links) > 100

    def is_broken(page, link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    assert [f"{page.name}: {link}" for page, link in links if is_broken(page, link)] == []
