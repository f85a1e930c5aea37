import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from pickline.twin.broker import free_port
from tests.console.caller import Caller
from tests.console.fake_line import FakeLine
from tests.support.rig import Rig

expect.set_options(timeout=30_000)

# With no GPU, emulating one and drawing the browser's own address bar take more CPU than the pages do.
CHEAP_CHROMIUM = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess",
]


class Site(Rig, Caller):
    def open(self, broker, **console):
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        self.add_picker(f"mqtt://127.0.0.1:{broker.port}")
        self.config |= {"console": {"port": port, "doubt_below": 1, **console}, "recipes": {"clean": {"*": {"bin": 2}}}}
        self.config["materials"] = {"brick": {"kg_per_m2": 100}}
        self.start()
        self.picks_again()
        return self


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path) as site:
        yield site


@pytest.fixture
def line(tmp_path, colour_models):
    """A console in this process, in front of a stand-in for the daemon. It has yet to be started."""
    with closing(FakeLine(tmp_path)) as line:
        yield line


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session, as Playwright keeps an event loop running in this thread."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHEAP_CHROMIUM)


@pytest.fixture
def new_page(browser):
    """Opens a page in a browser profile of its own, at an upright tablet's size. No page may throw an error."""
    pages = []
    errors = []

    def opened():
        page = browser.new_page(viewport={"width": 820, "height": 1180}, has_touch=True)
        page.set_default_timeout(30_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: dialog.accept())
        pages.append(page)
        return page

    yield opened
    for page in pages:
        page.close()
    assert errors == []


@pytest.fixture
def page(new_page):
    return new_page()
