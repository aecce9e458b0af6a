"""A frame in memory, standing for a table's files."""

from collections.abc import Iterator, Sequence

import polars as pl

from dpw_tasks.config.data import HeldFrame
from dpw_tasks.sources.frames import frame_of, frame_schema
from dpw_tasks.sources.source import Batch, ReadRequest, Source, Span

_BATCH_CELLS = 1 << 21


class InMemory(Source):
    stored_as = "frame"

    def __init__(self, held: HeldFrame, request: ReadRequest) -> None:
        super().__init__(request)
        # A lazy frame runs once, here, so that both passes see the same rows.
        self._frame = frame_of(held.frame, request.names, request.numeric)
        self.schema = frame_schema(held.frame)
        self.types = dict(self._frame.schema)

    def read(self, names: Sequence[str], span: Span | None = None) -> Iterator[Batch]:
        start, stop = span or (0, self._frame.height)
        size = self.batch_rows(names, _BATCH_CELLS)
        for first in range(start, stop, size):
            rows = self._frame[first : min(first + size, stop)]
            cells = (
                pl.DataFrame([rows[name] for name in names]) if names else pl.DataFrame(height=rows.height)
            )
            yield Batch(cells, (first, first + rows.height))
