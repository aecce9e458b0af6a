"""What each window is compared with."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from dpw_tasks.config.base import Epsilon, Location, Name, Section, StoredName


class Release(Section):
    epsilon: Epsilon
    """What the summary costs the reference's rows, once."""


class Reference(Section):
    window: str | None = None
    """One window of the same data, by its label."""
    first: str | None = Field(default=None, alias="from")
    """The first window of a range."""
    last: str | None = Field(default=None, alias="to")
    """The last window of the range, included."""
    path: Location | None = None
    """Another file, glob or folder, read as a whole."""
    summary: Location | None = None
    """A file from `dpw export`: another site's summaries, or a training set's."""
    lag: int | None = Field(default=None, ge=1)
    """Compare each window with the one this many before it."""
    history: Literal["auto"] | Annotated[int, Field(ge=8, le=2000)] | None = None
    """Compare each window with what is usual, as learned from the summaries of earlier windows. Write auto,
    or how many windows to learn from."""
    distribution: dict[Name, dict[str, float | str]] | None = None
    """For each column, a scipy.stats distribution such as {name: norm, loc: 7, scale: 1.5}, or the
    probabilities of its categories."""
    independent: bool = False
    """Declares the columns of `distribution` independent. minimax and fourier need it for several columns."""
    public: bool = False
    """Declares that the reference's rows need no protection. Otherwise they are charged too."""
    dataset: StoredName | None = None
    """The budget that a private `path` is charged to."""
    release: Release | None = None
    """Pay once for a noised summary of a private reference, then reuse it."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.first is None) != (self.last is None):
            raise ValueError("from and to go together")
        kinds = (self.window, self.first, self.path, self.lag, self.history, self.summary, self.distribution)
        if sum(kind is not None for kind in kinds) != 1:
            raise ValueError(
                "give exactly one of window, from and to, path, lag, history, summary and distribution"
            )
        if (self.lag or self.history) and self.public:
            raise ValueError("lag and history are made of audited windows, so they cannot be public")
        if self.summary and (self.public or self.release):
            raise ValueError("a summary is noised already, so leave out public and release")
        if self.release and (self.public or self.lag or self.history or self.distribution):
            raise ValueError("release applies to a private window, range or path")
        if self.path and not self.public and not self.dataset:
            raise ValueError(
                "a private reference from another file needs its own dataset: set dataset, "
                "or public: true if its rows need no protection"
            )
        if self.independent and self.distribution is None:
            raise ValueError("independent applies to a distribution")
        if self.dataset and not self.path:
            raise ValueError("dataset applies to a reference from another path")
        return self
