"""Measures of pulls against true means. NumPy float64 on the host, or traced.

`means` is [arm, objective], all maximised. `pulls` is [..., arm], and a metric is [...].
"""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mojax.arrays import is_traced, namespace
from mojax.bandits import checks
from mojax.objectives import check_weights
from mojax.pareto import against_all, undominated


class Estimate(NamedTuple):
    mean: Any
    standard_error: Any

    def __str__(self) -> str:
        if np.ndim(self.mean) or is_traced(self):
            return repr(self)
        error = "" if np.isnan(self.standard_error) else f" ± {self.standard_error:.2g}"
        return f"{self.mean:.5g}{error}"


def estimate(values: ArrayLike, axis: int = 0) -> Estimate:
    """Returns the mean over the trials on `axis`, and its standard error: NaN for one trial."""
    xp = namespace(values)
    array = xp.asarray(values, float)
    count = array.shape[axis]
    spread = array.std(axis, ddof=1) if count > 1 else array.mean(axis) * np.nan
    return Estimate(array.mean(axis), spread / count**0.5)


def pareto_set(means: ArrayLike, *, strict: bool = False) -> Any:
    """Marks the optimal arms: those that no arm equals everywhere and beats somewhere.

    With `strict`, those that no arm beats everywhere. Equal arms are all optimal, or none is.
    """
    return undominated(checks.means(means), strict=strict)


def gaps(means: ArrayLike) -> Any:
    """Returns [arm]: how much must be added to every objective before no arm beats it in all."""
    array = checks.means(means)

    def margin(rivals: Any, own: Any) -> Any:
        return functools.reduce(namespace(array).minimum, map(lambda a, b: a - b, rivals, own))

    return against_all(margin, array)


def _total(pulls: Any, per_arm: Any) -> Any:
    xp = namespace((pulls, per_arm))
    pulls = xp.asarray(pulls)
    if pulls.shape[-1:] != per_arm.shape[-1:]:
        raise ValueError(
            f"`pulls` must end in an axis of {per_arm.shape[-1]} arms; got shape {pulls.shape}."
        )
    if xp is np:
        return np.einsum("...k,...k->...", pulls, per_arm.astype(float))  # with no copy of `pulls`
    return (pulls.astype(float) * per_arm).sum(-1)  # not a dot, which a GPU may round to TF32


def regret(pulls: ArrayLike, means: ArrayLike) -> Any:
    """Returns the Pareto regret: the sum of the gaps of all pulls."""
    return _total(pulls, gaps(means))


def scalarize(means: Any, weight: Any, reference: Any = None) -> Any:
    """Returns [..., arm] for `weight` [..., objective]: linear or, with a reference, Chebyshev.

    Chebyshev's minimum leaves out the objectives of weight 0, which would otherwise flatten it.
    """
    weight = weight[..., None, :]
    if reference is None:
        return (weight * means).sum(-1)
    xp = namespace((means, weight, reference))
    return xp.where(weight > 0, weight * (means - reference), np.inf).min(-1)


def scalarized_regret(
    pulls: ArrayLike, means: ArrayLike, weight: ArrayLike, reference: ArrayLike | None = None
) -> Any:
    """Returns the value lost against the best arm for `weight`.

    The value is `weight @ mean` or, with a reference, the least `weight * (mean - reference)`.
    Several weights [..., objective] broadcast against the leading axes of `pulls`.
    """
    array, prices = checks.means(means), checks.numbers("weight", weight)
    if not is_traced(prices):
        check_weights(prices, array.shape[1])
    if reference is not None:
        reference = checks.fitted(
            "reference", checks.numbers("reference", reference), array.shape[1:]
        )
        checks.numbers("weight", prices.sum(-1), "above 0 in some objective", lambda x: x > 0)
    values = scalarize(array, prices, reference)
    return _total(pulls, values.max(-1, keepdims=True) - values)


def optimal_share(pulls: ArrayLike, means: ArrayLike, *, strict: bool = False) -> Any:
    """Returns the fraction of pulls that went to optimal arms."""
    optimal = pareto_set(means, strict=strict)
    total = _total(pulls, optimal | True)
    return _total(pulls, optimal) / (total + (total == 0))


def _optimal_counts(pulls: ArrayLike, means: ArrayLike, strict: bool) -> tuple[Any, ...]:
    """Returns the pulls arm by arm, 0 unless optimal; their sum; and the number of optimal arms."""
    optimal = pareto_set(means, strict=strict)
    total, xp = _total(pulls, optimal), namespace((pulls, optimal))
    if xp is np:
        columns = (np.asarray(pulls)[..., arm, None] for arm in np.flatnonzero(optimal))
        return ((column.astype(float), True) for column in columns), total, optimal.sum()
    return [(xp.asarray(pulls, float), optimal)], total, optimal.sum()


def unfairness(pulls: ArrayLike, means: ArrayLike, *, strict: bool = False) -> Any:
    """Returns the variance of the optimal arms' counts: 0 if they were pulled equally."""
    blocks, total, count = _optimal_counts(pulls, means, strict)
    mean = total[..., None] / count
    return sum(((block - mean) ** 2 * mask).sum(-1) for block, mask in blocks) / count


def entropy(pulls: ArrayLike, means: ArrayLike, *, strict: bool = False) -> Any:
    """Returns the normalised entropy of the optimal arms' counts.

    It is 1 if they were pulled equally, or there is only one, and 0 if one of several had them all.
    """
    blocks, total, count = _optimal_counts(pulls, means, strict)
    xp = namespace((total, count))
    shares = (block * mask / xp.maximum(total[..., None], 1) for block, mask in blocks)
    nats = sum(-(share * xp.log(share + (share == 0))).sum(-1) for share in shares)
    return xp.where((count > 1) & (total > 0), nats / xp.log(xp.maximum(count, 2)), 1.0)
