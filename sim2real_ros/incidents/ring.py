"""The last seconds of all topics, in bounded memory."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable

from sim2real_ros.incidents.bag_files import Message, Topic
from sim2real_ros.wire import cdr
from sim2real_ros.wire.sensors import TRANSFORMS, type_names_of

# What a message costs in memory besides its bytes.
_OVERHEAD = 150
_BULKY = 60_000
_MOST_TRANSFORMS = 1000
_IMAGES = type_names_of("camera")


def _subject(message: Message) -> Hashable:
    """A latched message holds until another of its subject. rclpy does not say who sent either."""
    if message.topic.type != TRANSFORMS:
        return message.data
    try:
        return frozenset(each.child for each in cdr.read_transforms(message.data).links)
    except cdr.Malformed:
        return message.data


class Ring:
    """When memory runs out, images and other bulky messages are thinned. The rest keeps its whole span."""

    def __init__(self, memory: float) -> None:
        self._memory, self._bytes = memory, 0
        self._small: deque[Message] = deque()
        self._bulky: defaultdict[Topic, deque[Message]] = defaultdict(deque)
        self._bulky_bytes: Counter[Topic] = Counter()
        # These topics' messages hold until they are replaced, so this many of the last to leave are kept.
        self.lasting: dict[Topic, int] = {}
        self._earlier: defaultdict[Topic, dict[Hashable, Message]] = defaultdict(dict)
        # The time of the newest message that was dropped for want of memory: of each bulky topic, and of
        # the rest.
        self._thinned: dict[str, int] = {}
        self._cut: int | None = None

    def add(self, message: Message, latched: int, since: int) -> None:
        """`latched` is how many publishers latch its topic. What is older than `since` leaves."""
        topic, size = message.topic, len(message.data) + _OVERHEAD
        if latched:
            self.lasting[topic] = _MOST_TRANSFORMS if topic.type == TRANSFORMS else latched
        self._bytes += size
        if size > _BULKY or topic.type in _IMAGES:
            self._bulky[topic].append(message)
            self._bulky_bytes[topic] += size
        else:
            self._small.append(message)
        for queue in (self._small, *self._bulky.values()):
            while queue and queue[0].time < since:
                self._drop(queue, 0)
        while self._bytes > self._memory:
            self._make_room()

    def _make_room(self) -> None:
        topic = max(self._bulky, key=self._bulky_bytes.__getitem__, default=None)
        if topic is None or not (queue := self._bulky[topic]):
            self._cut = self._drop(self._small, 0).time
            return
        # The one whose neighbours are closest, so that those which stay are spread over the whole span.
        times = [each.time for each in queue]
        index = min(range(1, len(times) - 1), key=lambda n: times[n + 1] - times[n - 1], default=0)
        self._drop(queue, index)
        if index or topic not in self.lasting:
            self._thinned[topic.name] = max(times[index], self._thinned.get(topic.name, 0))

    def _drop(self, queue: deque[Message], index: int) -> Message:
        message = queue[index]
        del queue[index]
        size = len(message.data) + _OVERHEAD
        self._bytes -= size
        if queue is not self._small:
            self._bulky_bytes[message.topic] -= size
        if not index and message.topic in self.lasting:
            self._keep(message)
        return message

    def _keep(self, message: Message) -> None:
        earlier, subject = self._earlier[message.topic], _subject(message)
        earlier.pop(subject, None)
        earlier[subject] = message
        while len(earlier) > self.lasting[message.topic]:
            del earlier[min(earlier, key=lambda each: earlier[each].time)]

    def restart(self) -> None:
        """For a clock that was set back. What lasts is kept, as older than all that will come."""
        for queue in (self._small, *self._bulky.values()):
            while queue:
                self._drop(queue, 0)
        for earlier in self._earlier.values():
            earlier.update({subject: each._replace(time=0) for subject, each in earlier.items()})
        self._thinned, self._cut = {}, None

    def thinned(self, since: int) -> list[str]:
        return sorted(name for name, time in self._thinned.items() if time >= since)

    def cut(self, since: int) -> bool:
        """Whether the small messages alone were too many for the whole span."""
        return self._cut is not None and self._cut >= since

    def messages(self, now: int) -> list[Message]:
        """What was latched earlier comes first, with the time at which the others begin."""
        recent = [*self._small, *(each for queue in self._bulky.values() for each in queue)]
        first = min((each.time for each in recent), default=now)
        earlier = (each for kept in self._earlier.values() for each in kept.values())
        return [*(each._replace(time=max(each.time, first)) for each in earlier), *recent]
