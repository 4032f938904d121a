import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = (
        os.environ.get("AKGFIX_CHROMIUM")
        or shutil.which("chromium")
        or shutil.which("google-chrome")
    )
    if not program:
        pytest.skip("there is no chromium on PATH, and AKGFIX_CHROMIUM names none")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    page = browser.new_page(offline=True, viewport={"width": 1280, "height": 720})
    yield page
    page.close()
