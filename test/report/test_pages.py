import re

import msgspec

from sim2real_ros.metrics.records.result import StageResult
from sim2real_ros.report.pages import render
from sim2real_ros.report.terminal import print_summary
from support.files import ROOT

HOSTILE = '<script>alert("x")</script> [bold]$x^$'


def sample():
    return msgspec.json.decode((ROOT / "test/formats/result-1.json").read_bytes(), type=StageResult)


def test_a_report_shows_what_happened_and_fetches_nothing():
    page = render("stage", result=sample())
    for text in (
        "Who had authority",
        "Tilt, rad",
        "Latency, ms",
        "Rolled back at",
        "lockstep has no wall time",
    ):
        assert text in page
    assert set(re.findall(r'(?:src|href)="(.)', page)) <= {"#"}


def test_users_text_stays_text(tmp_path, capsys):
    result = sample()
    result.provenance.policy.name = result.events[-1].detail = result.reasons[0] = HOSTILE
    assert "<script>" not in render("stage", result=result)
    print_summary(result, tmp_path)
    assert capsys.readouterr().out.count(HOSTILE) == 2
