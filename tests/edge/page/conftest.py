from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from pyraface.edge.web.server import Server

expect.set_options(timeout=30_000)


@pytest.fixture
def serve(recognizer, request):
    def start(**options):
        request.addfinalizer((own := recognizer.copy()).close)
        request.addfinalizer((server := Server(own, "127.0.0.1", 0, **options)).close)
        return server

    return start


@pytest.fixture
def served(serve):
    return serve()


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        with closing(driver.chromium.launch(executable_path=program("chromium"), args=quiet)) as opened:
            yield opened


@pytest.fixture
def tab(browser):
    """A small phone's. No script may fail in it."""
    errors = []
    with closing(browser.new_page(viewport={"width": 320, "height": 700}, reduced_motion="reduce")) as page:
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors
