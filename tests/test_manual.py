"""The manual's examples, links and generated page. docs/architecture.md has the conventions."""

import ast
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import typer.main
from pydantic import ValidationError

from docs import settings as reference
from gmmplus.cli import app
from gmmplus.io.config import read_yaml

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
FENCED = re.compile(r"^(<!-- not run: .*? -->\n+)?```(\w*)\n(.*?)^```", re.S | re.M)
CONFIGS = [reference.Settings, reference.FollowupSettings, reference.HandoverSettings]
CONFIGS += [reference.Campaign, reference.Population, reference.Cluster]


def blocks(page, language):
    """Each block's text, and whether it is to be run."""
    found = FENCED.findall(page.read_text(encoding="utf-8"))
    return [(text, not excuse) for excuse, kind, text in found if kind == language]


def commands(page):
    text = "".join(text for text, _ in blocks(page, "sh")).replace("\\\n", " ")
    lines = [line for line in text.splitlines() if line.startswith("gmmplus ")]
    return [shlex.split(line, comments=True)[1:] for line in lines]


def pages(having):
    chosen = [page for page in PAGES if having(page)]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def finished_demo(tmp_path_factory):
    base = tmp_path_factory.mktemp("demo")
    words = [sys.executable, "-c", "from gmmplus.cli import main; main()", "demo"]
    subprocess.run(words, cwd=base, check=True)
    return base / "gmmplus-demo"


@pytest.fixture
def demo(finished_demo, tmp_path, monkeypatch):
    shutil.copytree(finished_demo, tmp_path, dirs_exist_ok=True)
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    monkeypatch.chdir(tmp_path)


def test_the_demo(demo, cli):
    assert list(pd.read_csv("candidates.csv")["verdict"][:3]) == ["signal"] * 3
    sensitivity = pd.read_csv("sensitivity.csv").dropna(subset="hrss50")
    assert len(sensitivity) == 8 and set(sensitivity["ranking"]) == {"statistic"}
    assert (
        sensitivity["distance50"].notna().sum() == sensitivity["energy_at_10kpc"].notna().sum() == 4
    )
    assert sensitivity.eval("hrss50_low <= hrss50 <= hrss50_high").all()
    links = re.findall('href="([^"]*)"', Path("report.html").read_text())
    assert [Path(link).is_file() for link in links] == [True] * 3
    printed = {path.stem for path in Path("figures").glob("*.pdf")}
    assert {name.split("-")[0] for name in printed} == {
        "cumulative",
        "hrss50",
        "energy",
        "limits",
        "efficiency",
    }
    assert all(Path(f"figures/{name}.csv").is_file() for name in printed)
    assert Path("exported/far_rho.txt").is_file()
    assert "Name a new folder" in cli("demo", "wnb")[1]


def test_the_tutorial(demo, cli):
    first, *rest = commands(TUTORIAL)
    assert first == ["demo"]
    statuses, texts = zip(*(cli(*words) for words in rest), strict=True)
    assert set(statuses) == {0}, texts
    inspected, *tables = (text for text, _ in blocks(TUTORIAL, "text"))
    assert inspected == texts[0]

    # T and the rates may differ in the last digit from one processor to another.
    found = pd.read_csv("candidates.csv")[:3]
    rows = [line.split() for line in tables[-1].splitlines()[1:]]
    assert {(f"{c.gps_time:.3f}", c.verdict, c.verdict_model) for c in found.itertuples()} == {
        (row[0], *row[-2:]) for row in rows
    }
    for (text, _), name in zip(blocks(TUTORIAL, "yaml"), ("gmmplus", "followup"), strict=True):
        Path("shown.yaml").write_text(text)
        assert read_yaml(Path("shown.yaml")) == read_yaml(Path(f"{name}.yaml"))


@pages(lambda page: blocks(page, "python"))
def test_python_examples_run(page, demo):
    names = {}
    for text, runs in blocks(page, "python"):
        code = ast.parse(text)
        if not runs:
            code.body = [
                line for line in code.body if isinstance(line, ast.Import | ast.ImportFrom)
            ]
        exec(compile(code, page.name, "exec"), names)


@pages(commands)
def test_commands_parse(page):
    group = typer.main.get_command(app)
    for name, *words in commands(page):
        if not name.startswith("--"):
            group.commands[name].make_context(name, words)


@pages(lambda page: blocks(page, "yaml"))
def test_configs_validate(page, tmp_path):
    def faults(schema, values):
        try:
            schema.model_validate(values)
        except ValidationError as error:  # a fragment may leave out required keys
            return [e for e in error.errors() if e["type"] != "missing" or len(e["loc"]) > 1]
        return []

    for text, _ in blocks(page, "yaml"):
        (tmp_path / "example.yaml").write_text(text, encoding="utf-8")
        values = read_yaml(tmp_path / "example.yaml")
        assert min((faults(schema, values) for schema in CONFIGS), key=len) == [], text


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text(encoding="utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pages(Path.exists)
def test_links_lead_somewhere(page):
    text = FENCED.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_settings_page_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "python -m docs.settings"
