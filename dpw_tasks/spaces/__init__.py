"""Compact metric spaces for `minimax`, each with a nested partition built from public values.

Pass one as `space=`. It names the columns that hold its points; any other column is a further axis.
"""

from dpw_tasks.spaces.base import Space
from dpw_tasks.spaces.cube import Cube
from dpw_tasks.spaces.nets import FiniteSpace, MetricSpace
from dpw_tasks.spaces.sphere import Sphere

__all__ = ["Cube", "FiniteSpace", "MetricSpace", "Space", "Sphere"]
