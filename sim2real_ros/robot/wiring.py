"""Where a robot file is put to use: what its topic names resolve to, and whether a site is behind them."""

from collections.abc import Callable
from typing import NamedTuple

from sim2real_ros.robot.settings import Navigation, Tf
from sim2real_ros.robot.signals import CONTROL_STATUS, GOAL_STATUS, TF, TF_STATIC


class Wiring(NamedTuple):
    # To a topic's full name. A node's own follows its remappings too.
    resolve: Callable[[str], str]
    # Someone else's drivers, or a bag of them, and not our simulation.
    on_site: bool = False


AS_WRITTEN = Wiring(str)


def in_namespace(namespace: str, on_site: bool) -> Wiring:
    prefix = f"/{namespace.strip('/')}".rstrip("/")
    return Wiring(lambda topic: topic if topic.startswith("/") else f"{prefix}/{topic}", on_site)


def context_topics(tf: Tf | None, navigation: Navigation | None) -> dict[str, str]:
    topics = {TF: tf.topic, TF_STATIC: f"{tf.topic}_static"} if tf else {}
    actions = {GOAL_STATUS: navigation.action, CONTROL_STATUS: navigation.controller} if navigation else {}
    return topics | {key: f"{action}/_action/status" for key, action in actions.items() if action}
