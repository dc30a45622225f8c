"""Chromium, driven by Playwright. It resolves no name but localhost's, so nothing leaves this computer."""

import contextlib
import re
import shutil
import subprocess

from support.commands import SIM2REAL, started

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = [
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    # WebGL with no graphics card.
    "--enable-unsafe-swiftshader",
    "--use-angle=swiftshader",
]
HOSTILE = '<img src=x onerror="document.title=1"></script><b>bold</b>'


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS) as running,
    ):
        yield running


@contextlib.contextmanager
def new_page(browser, **options):
    """A page that throws, or breaks its content policy, fails its test."""
    with browser.new_context(**options) as context:
        context.set_default_timeout(40_000)
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda each: "Content Security Policy" in each.text and errors.append(each.text))
        yield page
        assert errors == []


@contextlib.contextmanager
def console(*words, **options):
    """The process, with the link that it printed as `url`."""
    with started(
        [*SIM2REAL, "console", "--port", 0, *words], stdout=subprocess.PIPE, text=True, **options
    ) as process:
        process.url = re.search(r"http://\S+", process.stdout.readline())[0]
        yield process


def shows(page, where, text):
    page.locator(where).filter(has_text=text).first.wait_for()
