"""Writing measured tables into the docs, between `<!-- NAME -->` and `<!-- /NAME -->`."""

from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def publish(page, name, headers, rows):
    lines = [headers, ["---"] * len(headers), *rows]
    table = "\n".join("| " + " | ".join(map(str, cells)) + " |" for cells in lines)
    print(table, end="\n\n", flush=True)
    before, _, after = _split(page, name)
    (DOCS / page).write_text(f"{before}\n{table}\n{after}")


def update(page, name, cells):
    """Set some cells of a table, by their row's first cell and their column's header, and keep the rest.

    A row or a column that the table lacks goes at its end.
    """
    headers, _, *lines = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in _split(page, name)[1].strip().splitlines()
    )
    rows = {line[0]: dict(zip(headers, line, strict=True)) for line in lines}
    for (row, column), text in cells.items():
        rows.setdefault(row, {headers[0]: row})[column] = text
    headers = list(dict.fromkeys([*headers, *(column for _, column in cells)]))
    publish(page, name, headers, [[row.get(column, "") for column in headers] for row in rows.values()])


def _split(page, name):
    """The page up to a table, the table, and the rest."""
    before, start, rest = (DOCS / page).read_text().partition(f"<!-- {name} -->")
    table, end, after = rest.partition(f"<!-- /{name} -->")
    if not end or start in after:
        raise ValueError(f"docs/{page} needs exactly one place for the table {name!r}")
    return before + start, table, end + after
