"""Mining day, a benchmark from the literature on coordination graphs. Host."""

import numpy as np

from mojax.checks import check_counts
from mojax.graphs.factors import from_factors
from mojax.graphs.graph import Graph
from mojax.graphs.structure import MAX_ARITY, check_size


def mining_day(
    seed: int = 0,
    num_villages: int = 100,
    num_objectives: int = 2,
    *,
    reach: tuple[int, int] = (2, 4),
    workers: tuple[int, int] = (2, 5),
    max_rate: float = 10.0,
    bonus: float = 1.03,
) -> Graph:
    """Returns a row of villages, each of which sends all its workers to one mine nearby.

    Action `a` of village `v` is mine `v + a`, so there are `reach[1] - 1` more mines than
    villages. A mine with `k` workers yields `k * rate * bonus**k` of each resource. The default
    constants have not been checked against the published benchmark.

    Args:
        seed: of the reaches, the workers and the rates, which are all uniform.
        num_villages: the agents.
        num_objectives: the resources.
        reach: the fewest and the most mines that a village can reach.
        workers: the fewest and the most workers in a village.
        max_rate: each mine has a rate from 0 to this, for each resource.
        bonus: for working together.

    >>> mining_day(seed=0, num_villages=100).num_agents
    100
    """
    check_counts(least=0, seed=seed)
    check_counts(num_villages=num_villages, num_objectives=num_objectives)
    for name, span in (("reach", reach), ("workers", workers)):
        is_pair = np.shape(span) == (2,) and np.asarray(span).dtype.kind in "iu"
        if not (is_pair and 1 <= span[0] <= span[1]):
            raise ValueError(f"`{name}` must be two whole numbers, 1 <= low <= high; got {span!r}.")
    if not (0 <= max_rate < np.inf and 0 < bonus < np.inf):
        raise ValueError(f"Expected `max_rate` >= 0 and `bonus` > 0; got {max_rate}, {bonus}.")
    longest, num_mines = int(reach[1]), int(num_villages + reach[1] - 1)
    check_size(
        num_cells=num_mines * longest ** min(longest, MAX_ARITY), num_objectives=num_objectives
    )

    rng = np.random.default_rng(seed)
    num_actions, crews = (rng.integers(*x, num_villages, endpoint=True) for x in (reach, workers))
    factors = []
    for mine, rates in enumerate(rng.uniform(0, max_rate, (num_mines, num_objectives))):
        near = range(max(mine - longest + 1, 0), min(mine + 1, num_villages))
        scope = [village for village in near if mine - village < num_actions[village]]
        sent = [crews[k] * (k + np.arange(num_actions[k]) == mine) for k in scope]
        if scope:
            count = np.asarray(sum(np.ix_(*sent)), float)
            factors.append((scope, (count * bonus**count)[..., None] * rates))
    return from_factors(num_actions, factors)
