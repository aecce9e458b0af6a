"""Small files of one form, read together. Each call into polars has a fixed cost, which they then share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import TypeVar

import polars as pl

from dpw_tasks.sources.file_source import FileSource, Piece
from dpw_tasks.sources.source import Batch, Source, Span

Item = TypeVar("Item")

_BUNDLE_BYTES = 1 << 22
_MOST_FILES = 256
_PIECE_CELLS = 1 << 20


def alike_runs(items: Iterable[Item], source_of: Callable[[Item], Source | None]) -> Iterator[list[Item]]:
    """The items in order, in runs whose sources make a bundle. Any other item is a run of its own."""
    run: list[Item] = []
    form, held = None, 0
    for item in items:
        source, own, size = source_of(item), None, 0
        if isinstance(source, FileSource) and not source.absent and source.small:
            own, size = source.form, source.file.stamp[0]
        if run and (own is None or own != form or held + size > _BUNDLE_BYTES or len(run) == _MOST_FILES):
            yield run
            run, held = [], 0
        run.append(item)
        form, held = own, held + size
    if run:
        yield run


class Bundle(Source):
    """It gives each file's rows once, in the files' order, just as each file alone would give them."""

    def __init__(self, members: Sequence[Source]) -> None:
        self._members = [member for member in members if isinstance(member, FileSource)]
        assert len(self._members) == len(members)
        self._first = self._members[0]
        super().__init__(self._first.request)
        self.decimal, self.typed = self._first.decimal, self._first.typed

    def in_place(self, name: str, cells: pl.DataFrame) -> pl.Series | None:
        return self._first.in_place(name, cells)

    def read(self, names: Sequence[str], span: Span | None = None) -> Iterator[Batch]:
        return (Batch(piece.cells) for piece in self.pieces(names))

    def pieces(self, names: Sequence[str]) -> Iterator[Piece]:
        inside = [name for name in names if name in self._first.places]
        whole = self._first.read_alike(self._members, inside)
        for piece in self._one_by_one(inside) if whole is None else [whole]:
            folders = [
                pl.Series(name, [member.folder(name) for member in self._members], pl.String)
                for name in names
                if name not in self._first.places
            ]
            if piece.cells.height:
                columns = [cells.gather(piece.owners()) for cells in folders]
                yield Piece(piece.cells.with_columns(columns), piece.heights) if columns else piece

    def _one_by_one(self, names: Sequence[str]) -> Iterator[Piece]:
        def piece_of(parts: list[tuple[int, pl.DataFrame]]) -> Piece:
            frames, heights = [frame for _, frame in parts], [(own, frame.height) for own, frame in parts]
            rows = sum(height for _, height in heights)
            return Piece(
                pl.concat(frames, rechunk=True) if frames[0].width else pl.DataFrame(height=rows), heights
            )

        read = (
            (owner, batch.cells)
            for owner, member in enumerate(self._members)
            for batch in member.read_own(names, None)
        )
        for _, alike in groupby(read, key=lambda part: part[1].dtypes):
            parts, room = [], self.batch_rows(names, _PIECE_CELLS)
            for owner, frame in alike:
                parts.append((owner, frame))
                if (room := room - frame.height) <= 0:
                    yield piece_of(parts)
                    parts, room = [], self.batch_rows(names, _PIECE_CELLS)
            if parts:
                yield piece_of(parts)
