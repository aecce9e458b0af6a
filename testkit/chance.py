"""For tests of what one noised audit says."""

import pytest

# By design, an alarm names a wrong column, or noise fills an empty cell, up to a few times in a hundred. A
# test that fails at such a rate fails three times running less than once in 10,000, and a fault fails it
# every time. Tests of leaks, charges and races get one try.
THREE_TRIES = pytest.mark.flaky(reruns=2)
