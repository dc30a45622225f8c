"""The manual's tables, for tests that hold the product to them."""

from support.files import ROOT


def table_under(page, heading):
    """The first table there, by its first column and its header."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8").split(f"# {heading}\n\n")[1]
    lines = next(block for block in text.split("\n\n") if block.startswith("|")).splitlines()
    header, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}
