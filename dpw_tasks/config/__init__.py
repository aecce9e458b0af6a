"""A monitor's settings. All of them are public, except URLs and storage options."""

from dpw_tasks.config.columns import Column
from dpw_tasks.config.data import Data
from dpw_tasks.config.loading import load_monitor
from dpw_tasks.config.monitor import Monitor
from dpw_tasks.config.rules import Rule
from dpw_tasks.config.testing import TestSettings

__all__ = ["Column", "Data", "Monitor", "Rule", "TestSettings", "load_monitor"]
