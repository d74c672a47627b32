"""The system's Chromium, driven by Playwright."""

import contextlib
import os
import shutil

from playwright.sync_api import sync_playwright

NO_BROWSER = "Chromium was not found. Install it, as with `apt-get install chromium`, or set SKGMN_CHROMIUM."


def find_chromium():
    names = [os.environ.get("SKGMN_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, filter(None, names))), None)


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_chromium(), args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()
