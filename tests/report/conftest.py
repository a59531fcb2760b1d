import shutil

import pytest

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


# Playwright keeps an event loop running, which other modules' asyncio tests must not meet.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def visit(browser):
    """Open a page with no network, and fail if it complains, asks for anything, or leaves a chart undrawn."""
    context, troubles = browser.new_context(offline=True, viewport={"width": 1000, "height": 800}), []

    def open_page(path):
        page = context.new_page()
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url == path.as_uri() or troubles.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]", timeout=60_000)
        assert path.stat().st_size < 5_000_000
        assert page.locator("figure svg.marks").count() == page.locator("figure").count() > 0
        return page

    yield open_page
    context.close()
    assert not troubles
