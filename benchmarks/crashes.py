"""kill -9 at random points of promotion and rollout.

    ./run exec python benchmarks/crashes.py [--kills N] [--work DIR]

A child promotes one bundle after another, and rolls each out to three agents with real stores. It says when
the ledger has acknowledged an entry. After each kill, every such entry must be there, every chain intact and
every bundle whole; the next child goes on from what is left.
"""

import os
import random
import signal
import sys
import time
from pathlib import Path

from rounds import kept, parser_for

from sim2real_ros.files.errors import InputError
from sim2real_ros.policy.bundle import read_bundle
from sim2real_ros.release.fleet.progress import rollouts_of
from sim2real_ros.release.fleet.store import Store
from sim2real_ros.release.ledger import Entry, Ledger
from sim2real_ros.release.statements import envelopes_beside
from sim2real_ros.release.status import ReleaseStatus
from sim2real_ros.release.trust import OWNERS, Trust

sys.path.append(str(Path(__file__).resolve().parents[1] / "test"))
from support.releases import ROBOTS, STAGES, Network, Site


def keep_releasing(site: Site, acknowledgements: int) -> None:
    append = Ledger.append

    def acknowledged(ledger: Ledger, *arguments: object) -> Entry:
        entry = append(ledger, *arguments)
        os.write(acknowledgements, f"{entry.hash} {ledger.path}\n".encode())
        return entry

    Ledger.append = acknowledged
    while True:
        with Ledger(site.folder / "ledger.db") as ledger:
            name = f"v{sum(each.state == 'complete' for each in rollouts_of(ledger, 'ours'))}"
        for stage, signed_as in zip(STAGES, ("sim", *STAGES[1:]), strict=True):
            if signed_as not in {each.claim.stage for each in site.status(name).results.values()}:
                site.sign(name, stage)
        for role in OWNERS:
            if role not in {each.signer.entry.role for each in site.status(name).approvers("rollout")}:
                site.promoter(name, role).approve("rollout")
        network = Network(site, name)
        while {agent.report().last_good for agent in network.agents.values()} != {site.digest(name)}:
            network.run(1)


def half_installed(site: Site) -> int:
    count = 0
    for robot in ROBOTS:
        store = Store(site.folder / robot)
        with store.ledger:
            named = filter(None, (store.state.last_good, store.state.previous, store.state.bundle))
            for path in {*map(store.path_of, named), *store.folder.glob("bundles/*.s2r")}:
                try:
                    status = ReleaseStatus(read_bundle(path), envelopes_beside(path), Trust(site.trust), None)
                    count += status.bundle.sha256 != path.stem or bool(status.missing("rollout"))
                except InputError:
                    count += 1
    return count


def kill_once(site: Site, seed: int) -> dict[str, int]:
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            keep_releasing(site, writing)
        finally:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
    os.close(writing)
    chance = random.Random(seed)
    with os.fdopen(reading) as stream:
        lines = [stream.readline() for _ in range(chance.randint(1, 40))]
        time.sleep(chance.uniform(0, 0.02))
        os.kill(child, signal.SIGKILL)
        lines += stream.readlines()
    if os.waitpid(child, 0)[1] != signal.SIGKILL:
        sys.exit("The child could not go on from what the last kill left.")
    lost = 0
    for digest, _, path in (line.strip().partition(" ") for line in lines):
        with Ledger(Path(path)) as ledger:
            lost += ledger.fault(digest) is not None
    return {"acknowledged": len(lines), "lost": lost, "half": half_installed(site)}


def main() -> None:
    parser = parser_for(__doc__, "crashes")
    parser.add_argument("--kills", type=int, default=100)
    arguments = parser.parse_args()
    site = Site(arguments.work / "site")
    if not (site.folder / "fleet.yaml").exists():
        site.approved("old")
        site.fleet_file(soak=1)
    kills = [
        kept(arguments.work / f"{n}.json", lambda n=n: kill_once(site, n)) for n in range(arguments.kills)
    ]
    acknowledged, lost, half = (sum(each[key] for each in kills) for key in ("acknowledged", "lost", "half"))
    print(
        f"{len(kills)} kills: {lost} records lost, {half} bundles half installed; {acknowledged} acknowledged"
    )
    print(f"{len(list(site.folder.glob('v*.s2r')))} bundles were begun")
    sys.exit(bool(lost or half))


if __name__ == "__main__":
    main()
