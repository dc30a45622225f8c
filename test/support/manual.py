"""The manual's tables and code blocks, for tests that hold the product to them."""

import itertools
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

from support.files import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]


def table_under(page, heading):
    """The first table there, by its first column and its header."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8").split(f"# {heading}\n\n")[1]
    lines = next(block for block in text.split("\n\n") if block.startswith("|")).splitlines()
    header, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


class Command(NamedTuple):
    where: str
    text: str

    @property
    def words(self):
        return shlex.split(self.text.replace("\\\n", " "), comments=True)

    @property
    def status(self):
        stated = re.search(r"# exits with (\d+)", self.text)
        return int(stated[1]) if stated else 0


class Block(NamedTuple):
    page: Path
    line: int
    language: str
    text: str
    # From `<!-- test: MARK -->` on the line above. docs/contributing.md lists the marks.
    mark: str

    @property
    def commands(self):
        for found in re.finditer(r"^[^#\n](?:.*\\\n)*.*", self.text, re.MULTILINE):
            line = self.line + self.text.count("\n", 0, found.start())
            yield Command(f"{name_of(self.page)}:{line}", found[0])


def name_of(page):
    return str(page.relative_to(ROOT))


def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks_of(page):
    for before, token in itertools.pairwise(tokens_of(page)):
        if token.type == "fence":
            mark = re.fullmatch(r"<!-- test: (.*) -->", before.content.strip())
            yield Block(page, token.map[0] + 2, token.info, token.content, mark[1] if mark else "")
