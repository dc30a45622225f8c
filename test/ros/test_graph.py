from geometry_msgs.msg import Twist, TwistStamped

from sim2real_ros.ros import graph
from support.commands import until
from support.peers import Peer


def test_two_types_on_one_topic_are_named_although_either_would_do(peer):
    peer.node.create_publisher(Twist, "cmd_vel", 1)
    assert graph.wrong_publisher(peer.node, "cmd_vel", Twist, TwistStamped) is None
    with Peer(namespace=peer.namespace) as other:
        other.node.create_publisher(TwistStamped, "cmd_vel", 1)
        assert "as both" in until(lambda: graph.wrong_publisher(peer.node, "cmd_vel", Twist, TwistStamped))
