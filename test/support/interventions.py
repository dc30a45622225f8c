"""Canaries of a base that people step in on at random, whoever drives."""

import random

from sim2real_ros.robot.commands import CANDIDATE, INCUMBENT
from support.bench import base_bench, forward
from support.samples import MS

PERIOD = 100 * MS
_CANARY = {"block": 2.0, "settle": 0.1, "allowed_interventions": 10**6}


def is_rolled_back(folder, seed, blocks, share=0.25, chances=(0.01, 0.01)):
    """`chances` are those of an intervention in a tick of the candidate, and of the incumbent."""
    canary = _CANARY | {"steps": [{"share": share, "seconds": 1e6}]}
    options, topics = {"seed": seed, "period": PERIOD}, {"intervention": "taken"}
    bench = base_bench(folder, {INCUMBENT: forward(0.5)}, options, canary=canary, topics=topics)
    draw, source = random.Random(seed), INCUMBENT
    bench.world["speed"] = lambda _: 0.5 * draw.lognormvariate(0, 0.3)
    while not bench.trigger() and bench.status["canary"]["comparison"][0]["blocks"] < blocks:
        taken = draw.random() < {CANDIDATE: chances[0], INCUMBENT: chances[1]}.get(source, 0.5)
        source = bench.tick(intervention=int(taken), operator=(0.5, 0, 0))
    return bench.trigger() == "worse_than_incumbent"
