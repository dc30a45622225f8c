"""Writes what was learned: the models, their contract and their lineage."""

import hashlib
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from sim2real_ros.files.schema import without_defaults
from sim2real_ros.files.storage import write_atomically
from sim2real_ros.importing.yaml_text import render
from sim2real_ros.policy.bundle import Lineage
from sim2real_ros.policy.contract import Policy, load_policy
from sim2real_ros.policy.portable import CONTRACT
from sim2real_ros.policy.settings import ContractFile, Reference
from sim2real_ros.robot.joints import Array
from sim2real_ros.training.recipe import Recipe
from sim2real_ros.training.worker_pool import WorkerPool

LINEAGE = "lineage.yaml"
_HEADING = ["Written by `sim2real train`. lineage.yaml says from what."]
_MAX_REFERENCE_VALUES = 5000


def _contract(recipe: Recipe, **keys: Any) -> ContractFile:
    """With these keys set on the part that was learned."""
    replace, subject = msgspec.structs.replace, recipe.subject
    if subject == "policy":
        return replace(recipe.contract, **keys)
    return replace(recipe.contract, **{subject: replace(getattr(recipe.contract, subject), **keys)})


def write_policy(out: Path, recipe: Recipe, model: bytes, seen: Array, **keys: Any) -> Policy:
    """The contract is written last. Its reference pairs make loading fail with any other model."""
    files = recipe.files | {recipe.model_name: model}
    policy = Policy(_contract(recipe, **keys), out / CONTRACT, recipe.robot, files=files)
    network = policy.network if recipe.subject == "policy" else getattr(policy, recipe.subject)
    rows = seen[[len(seen) // 3, len(seen) // 2]].astype(float).round(3) + 0.0
    references = [
        Reference(input=row.tolist(), output=network.model.run([row.astype(np.float32)]).round(6).tolist())
        for row in (rows if rows.size <= _MAX_REFERENCE_VALUES else ())
    ]
    tree = without_defaults(_contract(recipe, **keys, references=references))
    first = ("format", "name", "model", "rate", "joints", "default_pose")
    for name, data in files.items():
        write_atomically(out / name, data)
    write_atomically(out / CONTRACT, render(_HEADING, {e: tree[e] for e in first if e in tree} | tree))
    return load_policy(out / CONTRACT, recipe.robot)


def write_lineage(out: Path, recipe: Recipe, pool: WorkerPool, seed: int, steps: int) -> None:
    """The lineage leaves the site in a bundle, so scenarios and worlds are only named by their hashes."""
    settings, base = without_defaults(recipe.settings), recipe.base
    for key in ("format", "scenarios", "policy", "correction", "estimator"):
        settings.pop(key, None)
    config = settings | {
        "learned": recipe.subject,
        "optimizer": settings.get("optimizer", {}) | {"method": recipe.search},
        "network": without_defaults(recipe.shape) if recipe.subject != "estimator" else {},
        "seed": seed,
        "steps": steps,
        "ranges": without_defaults(recipe.curriculum.space.spreads),
        "fitted": dict(recipe.robot.settings.simulation.fitted),
    }
    assets = {"robot": pool.robot, "scenarios": scenarios_sha256(recipe, pool)}
    lineage = Lineage(
        format=1,
        base_model=f"{base.name} sha256:{base.network.sha256()}" if base else None,
        training_config=config,
        simulator=pool.dispatcher.identity(pool.engine)["simulator"],
        assets={name: f"sha256:{digest}" for name, digest in assets.items()},
    )
    write_atomically(out / LINEAGE, render(["Written by `sim2real train`."], without_defaults(lineage)))


def digest_of(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(without_defaults(value), order="deterministic")).hexdigest()


def scenarios_sha256(recipe: Recipe, pool: WorkerPool) -> str:
    scenarios = recipe.curriculum.scenarios
    return digest_of([msgspec.structs.replace(each, world=pool.worlds[each.world]) for each in scenarios])
