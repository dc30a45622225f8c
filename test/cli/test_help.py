import pytest

from sim2real_ros.cli.main import JOBS, main


def test_the_help_lists_each_verb_once_under_its_job(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--help"])
    paragraphs = [each.splitlines() for each in capsys.readouterr().out.split("\n\n")]
    listed = {first.removesuffix(":"): [line.split()[0] for line in rest] for first, *rest in paragraphs}
    assert {job: listed[job] for job in JOBS} == {job: list(verbs) for job, verbs in JOBS.items()}
    verbs = [verb for job in JOBS for verb in listed[job]]
    assert len(verbs) == len(set(verbs))
