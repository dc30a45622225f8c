"""The links, anchors and source paths in the manual lead somewhere, and so do the code's links to it."""

import itertools
import re

import pytest

from support.files import ROOT
from support.manual import PAGES, blocks_of, name_of, tokens_of

PACKAGE = ROOT / "sim2real_ros"
SOURCE_FOLDERS = [
    *(".github", "benchmarks", "config", "deploy", "docs", "environment", "examples", "firmware", "launch"),
    *("sim2real_ros", "test", "worlds", *(path.parent.name for path in PACKAGE.glob("*/__init__.py"))),
]
# A path in the checkout or in the package, and not a topic, a shipped name or an output.
SOURCE_PATH = re.compile(rf"({'|'.join(map(re.escape, SOURCE_FOLDERS))})/[\w./-]*|[\w/]+\.py")
NOT_IN_THE_CHECKOUT = {"sim2real_ros/Robot-v0", "wheels/runtime.py"}


def inline_tokens(page, kind):
    return [child for token in tokens_of(page) for child in token.children or () if child.type == kind]


def anchors_of(page):
    """As GitHub makes them."""
    pairs = itertools.pairwise(tokens_of(page))
    headings = (text.content for opening, text in pairs if opening.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


def links_of(page):
    links = [token.attrs["href"] for token in inline_tokens(page, "link_open")]
    return links + [token.attrs["src"] for token in inline_tokens(page, "image")]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_and_anchors_resolve(page):
    assert [link for link in links_of(page) if "://" not in link and not resolves(link, page)] == []


def source(path, page):
    folders = (ROOT, PACKAGE, ROOT / "benchmarks", page.parent)
    return next((folder / path for folder in folders if (folder / path).exists()), None)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_source_paths_exist(page):
    texts = [token.content for token in inline_tokens(page, "code_inline")]
    texts += [f"{block.mark} {block.text}" for block in blocks_of(page) if block.mark.startswith("not run")]
    paths = {word for text in texts for word in text.split() if SOURCE_PATH.fullmatch(word)}
    assert {path for path in paths - NOT_IN_THE_CHECKOUT if not source(path, page)} == set()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_name_is_in_the_file_that_the_manual_says(page):
    named = re.findall(r"`(\w+)`\s+(?:in|from)\s+`([\w/]+\.py)`", page.read_text(encoding="utf-8"))
    for name, path in named:
        assert re.search(rf"\b{name}\b", source(path, page).read_text(encoding="utf-8")), (name, path)


def test_the_readme_links_to_every_page():
    linked = {link.partition("#")[0] for link in links_of(ROOT / "README.md")}
    assert {name_of(page) for page in ROOT.glob("docs/*.md")} <= linked


def test_the_pages_that_the_code_names_exist():
    files = [*PACKAGE.rglob("*.py"), *ROOT.glob("deploy/*.py"), *ROOT.glob("firmware/*.h"), ROOT / "run"]
    pattern = re.compile(r"docs/\w+\.md(?:#[\w-]+)?")
    named = {link for file in files for link in pattern.findall(file.read_text(encoding="utf-8"))}
    assert named
    assert {link for link in named if not resolves(link, ROOT / "README.md")} == set()


@pytest.mark.parametrize("folder", sorted(ROOT.glob("examples/*/")), ids=lambda folder: folder.name)
def test_an_example_that_needs_outside_files_says_how_to_get_them(folder):
    texts = [path.read_text() for path in folder.rglob("*") if path.suffix in (".yaml", ".md")]
    needs_them = any("SIM2REAL_DATA" in text for text in texts)
    readme = folder / "README.md"
    assert not needs_them or "git clone https://" in readme.read_text()
