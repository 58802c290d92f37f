"""A program that follows the first release's docs still works. Change it only with those docs."""

import json
import subprocess
import sys
from pathlib import Path

from pkgbatch import Report

HERE = Path(__file__).parent


def test_a_program_with_its_own_provider_and_plans_prints_what_it_did(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(HERE.parents[1]))
    printed = subprocess.check_output([sys.executable, HERE / "program.py"], text=True)
    assert printed == (HERE / "program.txt").read_text()


def test_a_stored_report_opens_whole():
    text = (HERE / "report.json").read_text()
    report = Report.model_validate_json(text)
    assert report.model_dump(mode="json", exclude_unset=True) == json.loads(text)
    assert report.state("tools").changes["jq"].new == "1.6-2.1"
