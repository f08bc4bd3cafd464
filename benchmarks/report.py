"""Writing measured tables into the docs, between `<!-- NAME -->` and `<!-- /NAME -->`."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def publish(page, name, headers, rows):
    lines = [headers, ["---"] * len(headers), *rows]
    table = "\n".join("| " + " | ".join(map(str, cells)) + " |" for cells in lines)
    print(table, end="\n\n", flush=True)
    start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
    text, found = re.subn(
        f"{start}.*?{end}", lambda _: f"{start}\n{table}\n{end}", (DOCS / page).read_text(), flags=re.S
    )
    if found != 1:
        raise ValueError(f"docs/{page} has no place for the table {name!r}")
    (DOCS / page).write_text(text)
