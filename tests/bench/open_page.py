"""open_page.py FILE: prints the seconds from the request for a page until Chromium has drawn it."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

AFTER_A_FRAME = (
    "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
)

with sync_playwright() as driver:
    page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.goto(Path(sys.argv[1]).resolve().as_uri())
    drawn = page.evaluate(AFTER_A_FRAME)
    page.wait_for_selector("#flame button")
    print(drawn / 1000)
