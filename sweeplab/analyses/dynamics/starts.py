"""A normal start for bundled models, which spares every process the import of `scipy.stats`."""

from types import SimpleNamespace


class Normal:
    """As much of a frozen `scipy.stats.norm` as a model's definition reads."""

    dist = SimpleNamespace(name="norm")

    def __init__(self, mean: float, std: float) -> None:
        self.args, self.kwds = (mean, std), dict[str, float]()

    def median(self) -> float:
        return self.args[0]
