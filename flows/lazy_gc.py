"""dpw's own processes import this first, to collect garbage seldom.

Imports make half a million lasting objects, and searching them for cycles would take a quarter of the start.
"""

import atexit
import gc

gc.set_threshold(500_000)
atexit.register(gc.freeze)
