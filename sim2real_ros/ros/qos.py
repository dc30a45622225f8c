"""The qualities of service between our own nodes. Other people's topics are read through feeds/feed.py."""

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

# Best effort matches every publisher. The depth lets a node that reads in batches miss nothing.
BEST_EFFORT = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
# A reliable publisher matches every subscriber.
RELIABLE = QoSProfile(depth=10)
# Kept for late joiners, so that in lockstep no node can miss the first tick.
LOCKSTEP = QoSProfile(depth=4, durability=DurabilityPolicy.TRANSIENT_LOCAL)
