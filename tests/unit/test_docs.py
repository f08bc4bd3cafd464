"""The docs point only at pages, headings and source files that exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*/*.md")])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)", page.read_text()):
        assert (target := page.parent / path if path else page).exists(), path
        assert not anchor or anchor in anchors(target), (path, anchor)


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES if f"]({page.relative_to(ROOT)})" not in readme] == ["README.md"]


def test_the_path_of_a_request_names_real_files():
    named = set(re.findall(r"`([\w/]+\.py)`", (ROOT / "docs/reference/architecture.md").read_text()))
    assert len(named) > 15
    assert [name for name in named if not any(ROOT.glob(f"*/facequorum/*/{name}"))] == []
