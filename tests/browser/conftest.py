"""Chromium, against `manage.py serve` running as a process of its own."""

from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.rig.product import one_process
from tests.support import needs
from tests.support.site import Site

PATIENCE_MS = 60_000  # long, for a loaded machine; a passing test never waits it out

expect.set_options(timeout=PATIENCE_MS)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.browser if "page" in item.fixturenames else pytest.mark.system)


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """One server for all tests. It holds the demo; a test that edits makes a cluster of its own."""
    with one_process(
        tmp_path_factory.mktemp("site"), DJANGO_SETTINGS_MODULE="tests.browser.settings"
    ) as product:
        yield Site(product)


# Playwright leaves an event loop running, under which Django refuses queries, so it ends with each module.
@pytest.fixture(scope="module")
def browser():
    path = needs.program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path)
        yield chromium
        chromium.close()


@pytest.fixture
def console_errors():
    return []


@pytest.fixture
def context_options():
    return {}


@pytest.fixture
def page(browser, site, console_errors, context_options):
    """Any console error fails the test. A `confirm()` is answered with yes."""
    context = browser.new_context(
        base_url=site.url, viewport={"width": 1360, "height": 900}, **context_options
    )
    context.set_default_timeout(PATIENCE_MS)
    opened = context.new_page()
    opened.on("console", lambda message: message.type == "error" and console_errors.append(message.text))
    opened.on("pageerror", lambda error: console_errors.append(str(error)))
    opened.on("dialog", lambda dialog: dialog.accept())
    yield opened
    context.close()
    assert console_errors == []
