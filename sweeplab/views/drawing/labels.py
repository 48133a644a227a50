"""Names beside points."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def place_labels(spots: NDArray[Any], names: Sequence[str]) -> NDArray[Any]:
    """The nearest free place in the unit square for each label, and its edge towards its spot."""
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    centres, halves = list(spots), [np.array([0.008, 0.012])] * len(spots)
    for spot, name in zip(spots, names, strict=True):
        half = np.array([0.008 * len(name) + 0.004, 0.02])
        rings = [spot + directions * (half + gap) for gap in np.arange(0.018, 0.5, 0.02)]
        places = np.concatenate(rings)
        apart = np.abs(places[:, None] - np.array(centres)) >= half + np.array(halves)
        is_free = apart.any(axis=2).all(axis=1) & (np.abs(places - 0.5) <= 0.5 - half).all(axis=1)
        centres.append(places[is_free.argmax()])
        halves.append(half)
    places, sizes = np.array(centres[len(spots) :]), np.array(halves[len(spots) :])
    return np.array([places, np.clip(spots, places - sizes, places + sizes)])
