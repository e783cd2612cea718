import re

from rayward.runs.folder import RunFolder
from rayward.runs.status import completed
from rayward.server.display import Display


def test_a_terminal_shows_the_figures_under_the_bar(capsys, monkeypatch, tmp_path):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "70"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("NO_COLOR", raising=False)
    status = completed({"state": "running", "env_steps": 500, "total_steps": 1000, "labels": 7, "label_budget": 20})
    with Display(RunFolder(tmp_path), page=False, quiet=False) as display:
        display.show(status)
    lines = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", capsys.readouterr().err).splitlines()
    assert "500/1,000 steps, 7/20 labels, warming up" in lines
