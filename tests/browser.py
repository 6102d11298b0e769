"""A real Chromium for tests. Use it with `pytest_plugins = ["tests.browser"]` in a test module."""

import shutil
from dataclasses import dataclass, field
from typing import Any

import pytest


@dataclass(frozen=True)
class Tab:
    page: Any
    errors: list[str] = field(default_factory=list)
    """Console errors and uncaught exceptions."""
    requests: list[str] = field(default_factory=list)
    """Every address that was asked for, the page's own included."""


# For a module at a time, because Playwright holds the thread's event loop while it runs.
@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium")
    if program is None:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def tab(chromium):
    """A fresh page that records its errors and requests."""
    tab = Tab(chromium.new_page(viewport={"width": 1200, "height": 800}))
    tab.page.on("console", lambda m: tab.errors.append(m.text) if m.type == "error" else None)
    tab.page.on("pageerror", lambda error: tab.errors.append(str(error)))
    tab.page.on("request", lambda request: tab.requests.append(request.url))
    yield tab
    tab.page.close()
