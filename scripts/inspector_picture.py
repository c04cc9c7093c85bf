"""Take docs/inspector.png: the page of tests/browser/planted.py. Run `make browser` first."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parent.parent

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    script = shutil.copy(ROOT / "tests/browser/planted.py", Path(folder, "train.py"))
    page = Path(folder, "run.html")
    subprocess.run([sys.executable, "-m", "minigrad", "run", "--inspect", page, script], check=True)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    tab = browser.new_page(viewport={"width": 1280, "height": 1200})
    tab.goto(page.as_uri())
    for key in "2", *["ArrowLeft"] * 14:
        tab.keyboard.press(key)
    tab.screenshot(path=ROOT / "docs/inspector.png")
