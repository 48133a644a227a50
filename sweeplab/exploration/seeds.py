"""Which argument of an analysis sets its noise."""

import inspect
import warnings
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from sweeplab.engine.entries import defaults_of
from sweeplab.errors import InputError, unknown_name

SeedArgument = str | bool | None

# Other names that are surely a seed's. Many that merely hold the word are not: `seed_infections`.
OTHER_NAMES = ("random_state", "rng", "prng", "random_seed", "rand_seed", "rng_seed")
_HIDDEN = "**kwargs may hide a seed"


class Seeding(NamedTuple):
    argument: str | None  # that gets a seed for each run
    unmeasured: str = ""  # why there may be noise all the same

    @property
    def caveats(self) -> list[str]:
        return [f"noise not measured: {self.unmeasured}"] if self.unmeasured else []

    def warn_if_hidden(self) -> None:
        if self.unmeasured == _HIDDEN:
            warnings.warn(
                "The analysis takes **kwargs and got no seed, so its noise was not measured. Name "
                "its seed with seed_argument, or pass seed_argument=False if it has none.",
                stacklevel=3,
            )


def read_seeding(
    analysis: Callable[..., Any],
    given: SeedArgument,
    varied: Collection[str],
    fixed: Collection[str],
) -> Seeding:
    """`given` is a call's `seed_argument`: a name, None for `seed`, or False for no noise."""
    if given is False:
        return Seeding(None)
    if given is not None and not isinstance(given, str):
        raise InputError(f"seed_argument must be an argument's name or False, not {given!r}.")
    arguments, name = defaults_of(analysis), given or "seed"
    parameters = inspect.signature(analysis).parameters.values()
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
    if name in varied:
        raise InputError(f"{name} cannot have a range. Leave it out, and each run gets its own.")
    if name in fixed:
        return Seeding(None, f"{name} is fixed")
    if name in arguments or (given and takes_any):
        return Seeding(name)
    if given:
        raise unknown_name("seed_argument", given, arguments)
    for other in OTHER_NAMES:
        if other in fixed:
            return Seeding(None, f"{other} is fixed")
        if other in arguments:
            raise InputError(
                f"The analysis takes {other}, which looks like its seed. Pass "
                f'seed_argument="{other}", and each run gets its own whole number there. If it '
                "has no noise, pass seed_argument=False."
            )
    return Seeding(None, _HIDDEN if takes_any else "")


def first_seed(seed: int) -> int:
    """Where a study's own seeds start. They stay below 2**31, which every generator takes."""
    return int(np.random.default_rng([seed, 1]).integers(2**30))
