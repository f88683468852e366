"""The manual's examples run, page by page and in order, and its links lead somewhere.

Python blocks run, and so do the `$ ` lines of console blocks. A block that follows a line such as
"Save this as `site.toml`:" is written to that file. Blocks marked `sh` cannot run here.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from negscope_pipelines.cli import run_command as run_cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LINKING = [*PAGES, *sorted(ROOT.glob("examples/*.md")), *sorted(ROOT.glob("models/*/*/*.md"))]
BLOCK = re.compile(r"(?:[Ss]ave this as `(\S+)`:\n+)?^( *)```(\w*)\n(.*?)^\2```", re.MULTILINE | re.DOTALL)


def get_page_name(page):
    return page.relative_to(ROOT).as_posix()


def extract_examples(page):
    """Each example's file name, language and content."""
    return [
        (file, language, re.sub(f"(?m)^{indent}", "", content))
        for file, indent, language, content in BLOCK.findall(page.read_text("utf-8"))
        if file or language in ("python", "console")
    ]


def run_command(command):
    # A new process would spend most of its time importing.
    if command.startswith("negscope ") and not re.search(r"[|<>*$;&`]", command):
        assert run_cli(shlex.split(command, comments=True)[1:]) == 0, command
    else:
        subprocess.run(["bash", "-o", "pipefail", "-c", command], check=True)


@pytest.mark.parametrize("page", [page for page in PAGES if extract_examples(page)], ids=get_page_name)
def test_manual_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {"__name__": "__main__"}
    for file, language, content in extract_examples(page):
        if file:
            Path(file).write_text(content, "utf-8")
        elif language == "python":
            exec(compile(content, f"a block of {get_page_name(page)}", "exec"), names)
        else:
            for command in re.findall(r"(?m)^\$ (.+)", content.replace("\\\n", " ")):
                run_command(command)


def read_prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def collect_anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", read_prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", LINKING, ids=get_page_name)
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", re.sub("`[^`\n]*`", "", read_prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (
            anchor and target.suffix == ".md" and anchor not in collect_anchors(target)
        ):
            broken.append(link)
    assert not broken


def test_readme_links_to_every_page():
    readme = read_prose(PAGES[0])
    assert not [get_page_name(page) for page in PAGES[1:] if f"]({get_page_name(page)}" not in readme]
