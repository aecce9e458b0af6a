"""The test's settings."""

from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PrivateAttr, TypeAdapter, field_validator, model_validator

from dpw_tasks.config.base import Epsilon, Name, Section

Delta = Annotated[Decimal, Field(ge=0, le=Decimal("0.01"), decimal_places=30)]


class Sphere(Section):
    latitude: Name
    """The column of latitudes, in degrees."""
    longitude: Name
    """The column of longitudes, in degrees."""


class TestSettings(Section):
    __test__ = False  # not a pytest class

    epsilon: Epsilon | Literal["auto"]
    """The most that auditing a window once costs a row. With auto, an even share of the budget."""
    alpha: float = Field(default=0.01, ge=1e-12, le=0.5)
    """The chance of a false `drift` in one audit, over all of its columns, segments and other checks."""
    cumulative: bool = False
    """Also look at the rows of several windows together, to find drift that is too small for one."""
    method: Literal["omnibus", "minimax", "fourier"] = "omnibus"
    """`omnibus` is dpw's own test. `minimax` and `fourier` are those of the paper that dpw began with."""
    p: float = Field(default=1.0, ge=1, le=100)
    """minimax: the order of the Wasserstein distance."""
    allocation: Literal["calibrated", "uniform"] = "calibrated"
    """minimax: how epsilon and alpha are split over levels."""
    sphere: Sphere | None = None
    """minimax: treat these two columns, in degrees, as points on the globe."""

    _paced: bool = PrivateAttr(default=False)

    @property
    def is_auto(self) -> bool:
        """Whether the config says auto, even once that has been worked out."""
        return self._paced or self.epsilon == "auto"

    def paced_at(self, epsilon: Decimal) -> Self:
        copy = self.model_copy(update={"epsilon": epsilon})
        copy._paced = True
        return copy

    @field_validator("epsilon", mode="before")
    @classmethod
    def _number_or_auto(cls, epsilon: Any) -> Any:
        """The union alone would report each mistake twice."""
        return epsilon if epsilon == "auto" else TypeAdapter(Epsilon).validate_python(epsilon)

    @model_validator(mode="after")
    def _minimax_keys(self) -> Self:
        if self.method != "minimax" and (self.p != 1 or self.allocation != "calibrated" or self.sphere):
            raise ValueError("p, allocation and sphere apply to method: minimax alone")
        return self
