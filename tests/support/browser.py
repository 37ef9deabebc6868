"""Headless Chromium, kept off the network."""

import contextlib
import shutil

from playwright.sync_api import sync_playwright

_QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*_QUIET.split(), "--disable-sync"])
