"""`test.cumulative`: a run's use of the reserves in the store. `pooling` decides the blocks."""

import functools

from dpw_tasks.engine.planning import Item, Plan
from dpw_tasks.engine.pooling import AMPLE_ROWS, Block, Blocks, terms_of
from dpw_tasks.privacy.grant import Grant
from dpw_tasks.store import Store, reserves


class Pools:
    def __init__(self, store: Store, plan: Plan) -> None:
        self._store, self._plan, inputs = store, plan, plan.inputs
        self._inputs, self._monitor, self._settings = inputs, inputs.monitor, inputs.settings
        self._windows = inputs.windowed.windows

    @functools.cached_property
    def _blocks(self) -> Blocks:
        inputs = self._inputs
        return Blocks(
            self._windows,
            {
                window.key: index
                for index, window in enumerate(inputs.keys)
                if index not in inputs.windowed.unreadable
            },
            functools.cache(lambda index: terms_of(self._settings, inputs.charges(index))),
            inputs.design.minimum_rows,
            AMPLE_ROWS / inputs.design.epsilon,
            inputs.reference.rows_for(0) or 0,
            inputs.design.padding_chance,
        )

    def block(self, item: Item) -> Block | None:
        """The block that this window joins, unless its own test finds something."""
        if not self._monitor.test.cumulative or self._plan.rerun:
            return None
        if item.index is None or item.index in self._inputs.series.strays:
            return None
        with self._store.reading() as db:
            return self._blocks.ending_at(item.index, reserves.unused(db, self._monitor.name))

    def spend(self, block: Block, draw: int, grant: Grant) -> Grant | None:
        """Turn what each window of the block has left into one grant, which leaves only after the commit."""
        first, last = (self._windows[block.indexes[end]].label for end in (0, -1))
        facts = {"monitor": self._monitor.name, "window_label": last, "settings": self._settings.digest}
        with self._store.writing() as db:
            reserves.keep(db, draw, grant, block.terms)
            pool = (*block.draws, draw)
            return reserves.spend(db, pool, self._monitor.dataset, f"windows {first} to {last}", **facts)
