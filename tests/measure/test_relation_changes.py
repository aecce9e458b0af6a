"""How a changed relation is named. Epsilon is so high that the noise has no say."""

import numpy as np
import pytest

from dpw_tasks.api import design_for
from dpw_tasks.measure.relations import relation_changes
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.statistics.omnibus.two_sample import relation_scores
from testkit.chance import THREE_TRIES
from testkit.running import histograms, like

pytestmark = THREE_TRIES

ROWS = 6000


def table(rng):
    height, pay, age = rng.normal(size=(3, ROWS))
    return {"pay": pay, "age": age, "height": height, "weight": 0.95 * height + 0.31 * rng.normal(size=ROWS)}


def shuffled(values):
    return np.concatenate([values[299::-1], values[300:]])


CHANGES = {
    "The rank correlation of pay and age fell by": lambda t: {"pay": 0.9 * t["pay"] - 0.4 * t["age"]},
    "The spread of age has shifted towards rows where pay is high.": lambda t: {
        "age": t["age"] * np.exp(0.4 * t["pay"])
    },
    "The spread of pay has shifted towards rows where age is low.": lambda t: {
        "pay": t["pay"] * np.exp(-0.4 * t["age"])
    },
    "pay and age are more often far from their medians in the same row.": lambda t: {
        "pay": t["pay"] * np.exp(0.7 * np.abs(t["age"]) - 0.6)
    },
    "More rows break the usual link between height and weight, as after a bad join.": lambda t: {
        "weight": shuffled(t["weight"])
    },
}


def named(current, reference, rng):
    design = design_for(like(current), {"epsilon": 1})
    heads = [histogram.shuffled_subsample(rng) for histogram in histograms(design, current, reference, rng)]
    return relation_changes(design.strict, relation_scores(design, *heads), Grant(1000), 0.01)


@pytest.mark.parametrize("sentence", CHANGES)
def test_a_relation_is_named_in_plain_words(sentence):
    rng = np.random.default_rng(0)
    current = table(rng)
    (change,) = named(current | CHANGES[sentence](current), table(rng), rng)
    assert change.summary.startswith(sentence)
    assert change.kind == "relation"
    assert len(change.columns) == 2
    assert all(name in sentence for name in change.columns)


def test_a_bad_join_that_was_mended_is_not_called_one():
    rng = np.random.default_rng(0)
    reference = table(rng)
    (change,) = named(table(rng), reference | {"weight": shuffled(reference["weight"])}, rng)
    assert change.summary == "Fewer rows break the usual link between height and weight."


def test_nothing_is_named_when_nothing_changed():
    rng = np.random.default_rng(0)
    assert named(table(rng), table(rng), rng) == []
