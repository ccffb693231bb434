"""The demo: a flight search and booking over simulated airlines."""

from .flights import tasks
from .site import create_app

__all__ = ["create_app", "tasks"]
