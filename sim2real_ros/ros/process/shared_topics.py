"""One subscription for all the nodes of a process that read a topic alike. DDS then delivers it once."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from rclpy.node import Node

# A message's bytes, and what the RMW says of it.
Taken = tuple[bytes, dict[str, Any]]


@dataclass(eq=False)
class Shared:
    owner: Node
    subscription: Any
    # For each node, what another has taken and it has not yet read. As deep as the subscription's queue.
    queues: dict[Node, deque[Taken]] = field(default_factory=dict)

    def exchange(self, node: Node, taken: list[Taken]) -> list[Taken]:
        """Passes on what `node` has just taken, and returns all that it has not yet read."""
        for reader, queue in self.queues.items():
            if reader is not node:
                queue.extend(taken)
        queue = self.queues[node]
        unread = [*queue, *taken]
        queue.clear()
        return unread


class SharedTopics:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        # By the topic's full name, its class, and the depth and reliability of the subscription.
        self.shared: dict[tuple[str, Any, int, Any], Shared] = {}

    def has_other_type(self, topic: str, kind: Any) -> bool:
        """DDS allows a process one type for each topic."""
        ours = (each for node in self.nodes for each in node.subscriptions)
        return any(each.topic_name == topic and each.msg_type is not kind for each in ours)

    def leave(self, shared: Shared, node: Node) -> None:
        del shared.queues[node]
        if not shared.queues:
            self.shared = {key: each for key, each in self.shared.items() if each is not shared}
            shared.owner.destroy_subscription(shared.subscription)


class SharingNode(Node):
    """A node with others in its process, all in one thread."""

    def __init__(self, name: str, topics: SharedTopics, cli_args: list[str] | None) -> None:
        super().__init__(name, cli_args=cli_args)
        self.shared_topics = topics
        topics.nodes.append(self)
