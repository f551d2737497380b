"""The coordinates in which a set of payoffs has no units. Host, float64."""

from typing import NamedTuple

import numpy as np

EPS = float(np.finfo(np.float64).eps)
MAX_SPAN = 1e10  # of the sizes of one objective's payoffs


def noise_of(sizes: np.ndarray, resolution: np.ndarray) -> np.ndarray:
    """Returns the differences that are only rounding, among payoffs [..., objective] of a size.

    `resolution` [objective] is rounding that the payoffs carry beyond their last digits.
    """
    return 4 * EPS * sizes + resolution


class Frame(NamedTuple):
    """Each objective's payoffs fill [-1, 0], once shifted by `ideal` and divided by `scale`."""

    ideal: np.ndarray  # [objective]: the largest payoff
    noise: np.ndarray  # [objective]: differences up to this size are only rounding
    ranges: np.ndarray  # [objective]: 0 where the range is only rounding
    scale: np.ndarray  # [objective]: the range, or something positive in place of 0
    is_coarse: (
        bool  # whether its noise swamps the payoffs near the ideal, so that it cannot judge them
    )

    @classmethod
    def around(cls, payoffs: np.ndarray, resolution: np.ndarray) -> "Frame":
        columns = np.ascontiguousarray(payoffs.T)
        low, high = columns.min(1), columns.max(1)
        noise = noise_of(np.maximum(-low, high), resolution)
        ranges = np.where(high - low > 2 * noise, high - low, 0)
        # Only near the ideal can small payoffs decide anything that large ones do not.
        sizes = np.maximum(np.abs(columns), np.abs(high)[:, None])
        differs = high[:, None] - columns > 16 * resolution[:, None]
        is_coarse = bool(
            (sizes.max(1) > MAX_SPAN * sizes.min(1, where=differs, initial=np.inf)).any()
        )
        return cls(high, noise, ranges, np.where(ranges > 0, ranges, ranges.max() or 1), is_coarse)

    def place(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the weights in this frame, summing to 1, and what they were divided by."""
        norms = weights @ self.scale
        return weights * self.scale / norms[:, None], norms

    def unplace(self, weights: np.ndarray) -> np.ndarray:
        """Returns weights of this frame in the user's units, summing to 1."""
        prices = weights * (self.scale.min() / self.scale)
        return prices / (prices @ np.ones(len(self.scale)))[:, None]
