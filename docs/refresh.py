"""Runs the worked cases and the demo, and writes their output and pictures into the manual and the README.

    uv run --group docs python docs/refresh.py

In a case, a `text` block gets what the `python` block before it prints. A picture's title, as in
`![words](file.png "Learning curve")`, names a chart of the case's `result`.
"""

import argparse
import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

DOCS = Path(__file__).resolve().parent
CODE = re.compile(r"(?ms)^```python\n(?P<code>.*?)^```\n(?:\n```text\n.*?^```\n)?")
PICTURE = re.compile(r'!\[[^\]]*\]\((\S+) "(.*?)"\)')
# Output is this wide, which fits the site's column.
COLUMNS = 88
COLORS = 64
# From the start to the end of the first list of steps, or of its third step. Each step draws its gain as a dot.
THROUGH_THE_STEPS = re.compile(r"(?s).*?●.*?(?=\n  4  |\n\n)")


def shortened(output: str) -> str:
    kept = THROUGH_THE_STEPS.match(output)
    return f"{kept[0]}\n\n…\n" if kept else output.rstrip() + "\n"


def small_png(png: bytes) -> bytes:
    small = io.BytesIO()
    Image.open(io.BytesIO(png)).convert("RGB").quantize(COLORS, Image.Quantize.FASTOCTREE).save(
        small, "PNG", optimize=True
    )
    return small.getvalue()


def case(page: Path) -> dict[Path, bytes]:
    """The new contents of the page and of its pictures."""
    namespace = {"__name__": "__main__"}

    def with_output(block: re.Match[str]) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(block["code"], page, "exec"), namespace)
        output = f"\n```text\n{shortened(printed.getvalue())}```\n" if printed.getvalue() else ""
        return f"```python\n{block['code']}```\n{output}"

    text = CODE.sub(with_output, page.read_text(encoding="utf-8"))
    files, figures = {page: text.encode()}, namespace["result"].figures()
    for name, title in PICTURE.findall(text):
        if title not in figures:
            sys.exit(f'{page.name} shows the chart "{title}", but its result has only {list(figures)}.')
        figures[title].savefig(png := io.BytesIO(), dpi=100)
        files[page.with_name(name)] = small_png(png.getvalue())
    return files


def readme(page: Path) -> dict[Path, bytes]:
    """The README with what the demo prints, and a picture of the top of its report."""
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        demo = [Path(sys.executable).with_name("trynext"), "demo", "--out", "out"]
        printed = subprocess.run(demo, cwd=folder, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 900, "height": 744})
        tab.goto(Path(folder, "out/report.html").as_uri())
        picture = small_png(tab.screenshot())
    output = f"```text\n{shortened(printed)}```"
    text = re.sub(r"(?ms)^```text\n.*?^```", lambda _: output, page.read_text(encoding="utf-8"), count=1)
    return {page: text.encode(), DOCS / "report.png": picture}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    every_page = [*sorted(DOCS.glob("cases/*.md")), DOCS.parent / "README.md"]
    parser.add_argument("pages", nargs="*", type=Path, default=every_page, help="by default, all of them")
    parser.add_argument("--dry-run", action="store_true", help="run everything, and change no file")
    given = parser.parse_args()
    os.environ["COLUMNS"] = str(COLUMNS)
    for page in given.pages:
        print(page.name)
        files = (readme if page.name == "README.md" else case)(page)
        if not given.dry_run:
            for path, contents in files.items():
                path.write_bytes(contents)


if __name__ == "__main__":
    main()
