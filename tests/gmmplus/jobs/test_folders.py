from pathlib import Path

import pytest

HOLDINGS = {
    "search": ["report.html", "figures/rates.png"],
    "follow-up": ["report.html", "result.json"],
    "campaign": ["report.html", "campaign.json"],
    "report.html of other work": ["report.html"],
}
KINDS = {"followup": "follow-up", "campaign": "campaign", "train": "search"}


@pytest.mark.parametrize(
    ("command", "held"),
    [(name, held) for name in KINDS for held in HOLDINGS if held != KINDS[name]],
)
def test_a_folder_of_another_kind_of_run_is_left_alone(command, held, cli, words):
    Path("out/figures" if held == "search" else "out").mkdir(parents=True)
    for name in HOLDINGS[held]:
        Path("out", name).write_text("earlier")
    before = sorted(Path().rglob("*"))
    code, text = cli(*words[command], "--scheduler", "condor")
    assert code == 1 and f"holds a {held}" in text
    assert sorted(Path().rglob("*")) == before
    assert Path("out/report.html").read_text() == "earlier"


def test_an_unfinished_run_keeps_its_folder_too(cli, words):
    assert cli(*words["campaign"], "--scheduler", "condor")[0] == 0
    assert "holds a campaign" in cli(*words["followup"])[1]
