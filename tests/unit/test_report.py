"""A benchmark that measures part of a table keeps the rest."""

import pytest

from benchmarks import report

PAGE = "Before\n<!-- t -->\n| Set | A | B |\n| --- | --- | --- |\n| x | 1 | 2 |\n| y |  | 4 |\n<!-- /t -->\nAfter\n"


def test_updating_some_cells_keeps_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "DOCS", tmp_path)
    (page := tmp_path / "page.md").write_text(PAGE)
    report.update("page.md", "t", {("y", "A"): 3})
    assert page.read_text() == PAGE.replace("|  |", "| 3 |")
    report.update("page.md", "t", {("z", "C"): 5})
    assert page.read_text().splitlines()[4:7] == ["| x | 1 | 2 |  |", "| y | 3 | 4 |  |", "| z |  |  | 5 |"]
    with pytest.raises(ValueError, match="one place"):
        report.update("page.md", "other", {})
