"""What is refused, and with which cause."""

import datetime
import io
import json
import shutil
import stat
import subprocess
import sys
import warnings
import zipfile

import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real_ros.cli.main import main
from sim2real_ros.files.archives import archive_of, read_archive
from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.bundle import Bundle, Lineage, bundle_bytes, read_bundle
from sim2real_ros.policy.contract import load_policy
from sim2real_ros.release.admission import FALLBACK, admit
from sim2real_ros.release.keys import PASSPHRASE, create_key, read_key
from sim2real_ros.release.statements import evidence_folder
from sim2real_ros.release.trust import RefusalError, Trust
from sim2real_ros.robot.description import load_robot
from sim2real_ros.robot.state import RobotState
from sim2real_ros.workflows.promote import make_bundle
from support.files import ROVER, rover_file, rover_policy, write_yaml
from support.releases import SUITE, Site

DAY = datetime.timedelta(days=1)


def admitted(site, name, stage="canary", robot=None):
    bundle = read_bundle(site.bundle(name))
    return admit(bundle, load_robot(robot or site.robot), Trust(site.trust), stage, True, site.now())


def speed_of(policy):
    state = RobotState.unknown(0)
    state.linear_velocity = (0.0, 0.0, 0.0)
    return policy.act(state)[0]


def test_a_bundle_is_named_by_its_content_and_never_replaced(site, tmp_path):
    lineage = write_yaml(tmp_path / "l.yaml", {"format": 1, "base_model": "none", "prompts": ["go"]})
    made = [make_bundle(site.robot, site.folder / "new.yaml", tmp_path / f"{n}.s2r", lineage) for n in "ab"]
    assert made[0].sha256 == made[1].sha256 != site.digest("new")
    assert made[0].lineage["prompts"] == ["go"]
    with pytest.raises(InputError, match="never replaced"):
        make_bundle(site.robot, site.folder / "old.yaml", tmp_path / "a.s2r")


def test_the_bytes_that_were_verified_are_the_ones_that_run(site):
    path = site.bundle("new")
    policy = load_policy(path, load_robot(site.robot), lambda _: shutil.copy(site.bundle("old"), path))
    assert speed_of(policy) == 0.375


def test_weights_in_a_file_of_their_own_travel_inside(site, tmp_path):
    contract, model = rover_policy(tmp_path, "large", 0.5), tmp_path / "large.onnx"
    onnx.save(onnx.load(model), model, save_as_external_data=True, location="large.data", size_threshold=0)
    make_bundle(site.robot, contract, tmp_path / "large.s2r")
    (tmp_path / "large.data").unlink()
    assert speed_of(load_policy(tmp_path / "large.s2r", load_robot(site.robot))) == 0.5


@pytest.mark.parametrize(
    ("name", "what"), [("network/model.onnx", "the model"), ("policy.yaml", "the contract")]
)
def test_a_changed_model_or_contract(site, name, what):
    path = site.bundle("new")
    files, other = read_archive(path, 2**20), read_archive(site.bundle("old"), 2**20)
    path.write_bytes(archive_of(files | {name: other[name]}))
    with pytest.raises(InputError, match=f"{what} {name} was changed"):
        read_bundle(path)
    files = {key: data for key, data in (files | {name: other[name]}).items() if key != "manifest.json"}
    path.write_bytes(bundle_bytes(files, load_robot(site.robot), Lineage(format=1)))
    with pytest.raises(RefusalError, match="evidence for another bundle"):
        admitted(site, "new")


@given(st.data())
def test_no_damage_leaves_a_bundle_its_name(site, data):
    original = site.bundle("new").read_bytes()
    damaged = bytearray(original)
    damaged[data.draw(st.integers(0, len(damaged) - 1))] ^= data.draw(st.integers(1, 255))
    try:
        name = Bundle(bytes(damaged), site.bundle("new")).sha256
    except InputError:
        name = None
    assert name != site.digest("new")


def link():
    entry = zipfile.ZipInfo("link")
    entry.external_attr = (stat.S_IFLNK | 0o777) << 16
    return entry


@pytest.mark.parametrize(
    ("entry", "data", "cause"),
    [
        ("../up", b"x", "leaves the archive"),
        ("/etc/x", b"x", "absolute"),
        (link(), b"/etc/passwd", "a link"),
        ("policy.yaml", b"x", "a duplicate entry"),
        ("zeros", bytes(2**25), "would expand"),
    ],
    ids=["up", "absolute", "link", "duplicate", "expansion"],
)
def test_a_malformed_archive(site, entry, data, cause):
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(site.bundle("new"), "a") as archive:
        archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    with pytest.raises(InputError, match=cause):
        read_bundle(site.folder / "new.s2r")


@pytest.mark.parametrize(
    ("done", "stage", "about", "cause"),
    [
        (0, "eval", {"policy": {"bundle": "b" * 64}}, "evidence for another bundle"),
        (0, "eval", {"policy": {}}, "in no bundle"),
        (0, "eval", {"suite": SUITE | {"sha256": "c" * 64}}, "outdated or altered version of the suite"),
        (0, "eval", {"suite": SUITE | {"name": "easy"}}, "does not require the suite easy"),
        (0, "sim", {}, "Give the result of eval"),
        (0, "hil", {}, "No stage may be skipped"),
        (2, "canary", {}, "lacks a passing, signed shadow result"),
        (1, "hil", {"bench": True}, "--bench run"),
        (1, "hil", {"plant": "gazebo"}, "from an emulator"),
        (1, "hil", {"device": {"emulated": True}}, "from an emulator"),
        (2, "shadow", {"plant": "mujoco"}, "from a simulated plant"),
        (1, "hil", {"started": "2001-01-01T00:00:00+00:00"}, "stale"),
        (1, "hil", {"robot": {"name": "other"}}, "another robot"),
    ],
)
def test_a_result_that_cannot_promote(site, done, stage, about, cause):
    site.tested("next", ("eval", "hil")[:done])
    with pytest.raises(RefusalError, match=cause):
        site.sign("next", site.result("next", stage, **about))
    assert len(site.status("next").authentic) == done


def test_an_inconclusive_result_cannot_promote_and_a_site_may_accept_an_emulator(site):
    site.tested("next", ["eval"])
    with pytest.raises(RefusalError, match="its verdict is inconclusive"):
        site.sign("next", site.result("next", "hil") | {"verdict": "inconclusive"})
    site.change(accept_emulated_hil=True)
    site.sign("next", site.result("next", "hil", plant="gazebo"))
    assert site.status("next").missing("shadow") == []


def test_one_person_cannot_approve_twice_even_with_two_keys(site):
    site.tested("next")
    site.add_key("second", " Holder of  ML_owner", "operations_owner")
    site.promoter("next", "ml_owner").approve("canary")
    for key in ("ml_owner", "second"):
        with pytest.raises(RefusalError, match="must come from another person"):
            site.promoter("next", key).approve("canary")
    # Nor does it help to sign where the rule is not checked.
    site.promoter("next", "second").approve("rollout")
    with pytest.raises(RefusalError, match="a second person's approval"):
        admitted(site, "next")
    with pytest.raises(RefusalError, match="has not the role"):
        site.promoter("next", "tester").approve("canary")


def test_an_approval_holds_only_for_its_stage_its_site_and_the_evidence_that_it_saw(site):
    site.tested("next")
    for key in ("ml_owner", "operations_owner"):
        site.promoter("next", key).approve("canary")
    admitted(site, "next")
    with pytest.raises(RefusalError, match="ml_owner for rollout"):
        admitted(site, "next", "rollout")
    revised = SUITE | {"sha256": "d" * 64}
    site.change(required_suites=[revised])
    site.sign("next", site.result("next", "eval", suite=revised))
    with pytest.raises(RefusalError, match="on the present evidence"):
        admitted(site, "next")


def test_an_unknown_or_revoked_key_and_a_forged_statement(site):
    keys = site.settings["keys"]
    site.change(keys=keys[1:])
    with pytest.raises(RefusalError, match="is unknown to trust"):
        admitted(site, "new")
    site.change(keys=keys, revoked_keys=[site.public("ml_owner")])
    with pytest.raises(RefusalError, match=r"ml_owner\) is revoked"):
        admitted(site, "new")
    site.change(revoked_keys=[])
    ours, theirs = (next(evidence_folder(site.bundle(name)).glob("hil-*")) for name in ("new", "old"))
    forged = json.loads(theirs.read_text()) | {"payload": json.loads(ours.read_text())["payload"]}
    ours.write_text(json.dumps(forged))
    with pytest.raises(RefusalError, match="does not match"):
        admitted(site, "new")


@pytest.mark.parametrize(
    ("days", "settings", "cause"),
    [(31, {}, "expired on"), (9, {"evidence_days": 7}, "stale"), (-1, {}, "a clock is wrong")],
)
def test_time_blocks_a_promotion_and_never_a_rollback(site, days, settings, cause):
    site.ahead = days * DAY
    site.change(**settings)
    with pytest.raises(RefusalError, match=cause):
        admitted(site, "new")
    admitted(site, "old", FALLBACK)


def test_a_clock_that_was_set_back_signs_nothing(site):
    site.ahead = -DAY
    with pytest.raises(RefusalError, match="The clock is wrong"):
        site.sign("next", "eval")


def test_a_revoked_bundle_and_an_unapproved_fallback(site):
    site.change(revoked_bundles=[site.digest("old")])
    for stage in ("canary", FALLBACK):
        with pytest.raises(RefusalError, match="is revoked"):
            admitted(site, "old", stage)
    site.tested("next")
    with pytest.raises(RefusalError, match="the approval of"):
        admitted(site, "next", FALLBACK)


def test_another_robot_but_not_other_wiring(site, tmp_path):
    admitted(site, "new", robot=rover_file(tmp_path, topics={"command": "elsewhere"}))
    with pytest.raises(RefusalError, match=r"limits\.base_velocity` differs"):
        admitted(site, "new", robot=rover_file(tmp_path, limits={"base_velocity": [2, 0, 2]}))
    with pytest.raises(InputError, match="is for the robot `rover`"):
        load_policy(
            site.bundle("new"), load_robot(write_yaml(tmp_path / "other.yaml", ROVER | {"name": "other"}))
        )


def test_a_key_is_private_and_may_have_a_passphrase(tmp_path, monkeypatch):
    path = tmp_path / "key.pem"
    made = create_key(path, "sesame")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    monkeypatch.setenv(PASSPHRASE, "barley")
    with pytest.raises(InputError, match="passphrase is wrong"):
        read_key(path)
    monkeypatch.setenv(PASSPHRASE, "sesame")
    assert read_key(path).public_key == made.public_key
    path.chmod(0o644)
    with pytest.raises(InputError, match="chmod 600"):
        read_key(path)


def test_the_verbs_keep_a_trust_files_comments(site, capsys):
    site.trust.write_text(
        f"# Ask before you edit.\n{site.trust.read_text()}revoked_keys: []  # none so far\n"
    )
    trust = ["--trust", str(site.trust)]
    assert main(["verify", str(site.bundle("new")), *trust]) == 0
    assert (
        main(["keygen", "--person", 'CI: "night"', "--role", "tester", "--out", str(site.key("ci")), *trust])
        == 0
    )
    assert main(["revoke", "--key", site.public("ci"), *trust]) == 0
    assert main(["revoke", "--bundle", str(site.bundle("new")), *trust]) == 0
    assert main(["verify", str(site.bundle("new")), *trust]) == 1
    assert main(["verify", str(site.tested("next", ["eval"])), *trust]) == 1
    assert "It may enter hil. For shadow it lacks:" in capsys.readouterr().out
    assert site.trust.read_text().count("#") == 2
    assert site.settings["keys"][-1]["person"] == 'CI: "night"'


def test_only_the_bundle_and_summaries_leave_and_the_next_site_runs_its_own_suite(site, tmp_path, capsys):
    (evidence_folder(site.bundle("new")) / "map.json").write_text("the floor plan")
    archive, other = tmp_path / "parcel.zip", Site(tmp_path / "other", "plant_b")
    assert main(["export", str(site.bundle("new")), "--trust", str(site.trust), "--out", str(archive)]) == 0
    assert capsys.readouterr().out.count(" at plant_a by ") == 6
    names = zipfile.ZipFile(io.BytesIO(archive.read_bytes())).namelist()
    assert (
        len(names),
        b"floor plan" in archive.read_bytes(),
        str(tmp_path).encode() in archive.read_bytes(),
    ) == (7, False, False)
    receive = ["receive", str(archive), "--trust", str(other.trust), "--out", str(other.folder / "new.s2r")]
    assert (main(receive), (other.folder / "new.s2r").exists()) == (1, False)
    other.change(keys=other.settings["keys"] + site.settings["keys"])
    assert main(receive) == 0
    assert other.status("new").missing("rollout", False) == ["a passing, signed sim result on the suite ours"]
    other.sign("new", "eval")
    assert len(other.status("new").missing("rollout")) == 2


def test_an_envelope_verifies_in_a_process_that_has_none_of_our_code(site):
    script = """if True:
        import hashlib, json, sys
        from securesystemslib.dsse import Envelope
        from securesystemslib.signer import SSlibKey
        envelope = Envelope.from_dict(json.load(open(sys.argv[1])))
        (keyid,) = envelope.signatures
        envelope.verify([SSlibKey(keyid, "ed25519", "ed25519", {"public": sys.argv[2]})], 1)
        digest = hashlib.sha256(open(sys.argv[3], "rb").read()).hexdigest()
        assert json.loads(envelope.payload)["subject"][0]["digest"]["sha256"] == digest
        assert not any(name.startswith("sim2real") for name in sys.modules)
    """
    envelope = next(evidence_folder(site.bundle("new")).glob("canary-result-*"))

    def verifies(key):
        return subprocess.run(
            [sys.executable, "-c", script, envelope, site.public(key), site.bundle("new")], check=False
        ).returncode

    assert (verifies("tester"), verifies("ml_owner")) == (0, 1)
