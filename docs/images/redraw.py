"""Draw the manual's pictures from real output. Run it from the project's root; it needs chromium."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import negscope_core
from negscope_pipelines.cli import run_command

NOTE = """\
Cough and fever for three days. History of COPD and hypertension.
He denies chest pain, hemoptysis or palpitations. His father had colon cancer.
No change in the small pleural effusion. Early pneumonia cannot be excluded.
Return if he develops shortness of breath or confusion."""
CARD = "width:max-content; padding:14px 24px; font:17px sans-serif; color:#1b2430; border:1px solid #dde2e8"
TERMS = "examples/terms.csv"
REVIEWED_COUNT = 14
OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]


def draw_images(images: Path, output: Path) -> None:
    notes = "examples/notes.csv"
    run_command(["annotate", notes, "-o", str(output), "--terms", TERMS, "--keep", "patient_id"])
    run_command(["report", str(output), "--input", notes])
    notes, run = "examples/notes.jsonl", str(output.with_name("run"))
    run_command(["annotate", notes, "-o", run, "--terms", TERMS])
    run_command(
        ["review", run, "--input", notes, "--sample", "60", "-o", str(output.with_name("review.html"))]
    )
    highlighted = negscope_core.load(terms=TERMS).annotate(NOTE)._repr_html_()
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": 1320, "height": 990})
        page.goto((output / "report.html").as_uri())
        page.screenshot(path=images / "report.png")
        page = browser.new_page(viewport={"width": 1200, "height": 660})
        page.goto(output.with_name("review.html").as_uri())
        for _ in range(REVIEWED_COUNT):
            page.keyboard.press("Enter")
        page.screenshot(path=images / "review.png")
        page = browser.new_page(device_scale_factor=1.5)
        page.set_content(f'<main style="{CARD}">{highlighted}</main>')
        page.locator("main").screenshot(path=images / "show.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        draw_images(Path(__file__).parent, Path(scratch, "examples"))
