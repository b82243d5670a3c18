"""A node's life. `node` alternates local steps and rounds, and `stepper` holds the loop of local steps."""

from gossiplab_node.training.clock import Clock, VirtualClock
from gossiplab_node.training.learner import Learner
from gossiplab_node.training.stepper import Stepper

__all__ = ["Clock", "Learner", "Stepper", "VirtualClock"]
