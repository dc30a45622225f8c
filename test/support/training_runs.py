"""Small training runs, and the policies that come of them."""

import yaml

from sim2real_ros.workflows.train import Training, recipe_for, train
from support.files import ROOT, write_yaml

SHIPPED = yaml.safe_load((ROOT / "config/training/balancer.yaml").read_text())
BRIEF = {
    "duration": 0.5,
    "optimizer": {"steps": 600, "population": 4, "episodes": 2},
    "validation": {"episodes": 1},
}


def training_file(folder, **changes):
    return write_yaml(folder / "training.yaml", SHIPPED | BRIEF | changes)


def trained(out, config, on_round=lambda figures: None, **options):
    request = Training(
        **{"robot": "balancer", "workers": 1} | options, out=out, config=config and str(config)
    )
    return train(request, recipe_for(request), on_round)


def recipe(folder, changes=None, **options):
    config = str(training_file(folder, **changes or {}))
    return recipe_for(Training(**{"robot": "balancer", "config": config} | options))
