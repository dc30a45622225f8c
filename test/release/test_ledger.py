import datetime
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from sim2real_ros.cli.main import main
from sim2real_ros.files.times import written
from sim2real_ros.release.ledger import Ledger
from sim2real_ros.release.records import Running
from support.releases import Network


def filled(path, count=5):
    with Ledger(path) as ledger:
        return [ledger.append("robot", Running(None, None, str(number))) for number in range(count)]


def test_concurrent_writers_make_one_chain(tmp_path):
    with ThreadPoolExecutor(6) as pool:
        written_entries = [each for batch in pool.map(filled, [tmp_path / "l.db"] * 6) for each in batch]
    ledger = Ledger(tmp_path / "l.db")
    assert (sorted(written_entries), ledger.fault()) == ([e for e, _ in ledger.entries(Running)], None)


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        ("UPDATE entries SET body = '{}' WHERE number = 2", "entry 2 was changed"),
        ("UPDATE entries SET time = '2001' WHERE number = 5", "entry 5 was changed"),
        ("DELETE FROM entries WHERE number = 3", "entry 3 was removed"),
        ("DELETE FROM entries WHERE number > 3", "after 3 were removed"),
    ],
)
def test_an_edit_is_refused_and_if_forced_is_detected(tmp_path, capsys, edit, fault):
    filled(tmp_path / "l.db")
    database = sqlite3.connect(tmp_path / "l.db")
    with pytest.raises(sqlite3.IntegrityError, match="append only"):
        database.execute(edit)
    database.executescript(f"DROP TRIGGER no_update; DROP TRIGGER no_delete; {edit}")
    assert main(["history", str(tmp_path / "l.db")]) == 1
    assert fault in capsys.readouterr().err
    filled(tmp_path / "l.db", 3)
    assert Ledger(tmp_path / "l.db").fault()


def test_a_ledger_written_anew_lacks_the_head_that_was_noted_down(tmp_path):
    head = filled(tmp_path / "l.db")[-1].hash
    filled(tmp_path / "forged.db", 4)
    assert [main(["history", str(tmp_path / name), "--head", head]) for name in ("l.db", "forged.db")] == [
        0,
        1,
    ]


def test_what_ran_at_that_time_on_what_evidence_and_on_whose_word(site, capsys):
    network = Network(site)
    network.run(30)
    between = site.now() + datetime.timedelta(minutes=30)
    site.ahead = datetime.timedelta(hours=1)
    network.rollout.revert("a customer complained")
    network.run(3)

    def answer(*words):
        assert main(["history", str(site.folder / "ledger.db"), "--robot", "/r2", "--json", *words]) == 0
        return json.loads(capsys.readouterr().out)

    then = answer("--at", written(between))["bundle"]
    assert then["sha256"] == site.digest("new")
    assert [each["stage"] for each in then["evidence"]] == ["sim", "hil", "shadow", "canary"]
    assert [each["person"] for each in then["approvals"]] == [
        "holder of ml_owner",
        "holder of operations_owner",
    ]
    later = answer("--at", written(site.now()))
    assert (later["bundle"]["name"], "a customer complained" in later["why"]) == ("old", True)
    assert answer("--at", "2001-01-01")["bundle"] is None
