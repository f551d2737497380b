"""A WCSP file's `top`: a total cost that no feasible joint action reaches. Host or traced.

No factor can express it, so solvers ignore it. Their bounds still hold, and their actions are
checked afterwards. Such costs are whole numbers, none negative.
"""

from typing import Any

import numpy as np

from mojax.arrays import namespace

Ceilings = tuple[float, ...] | None  # [objective]: infinite where there is none


def reaches(ceilings: Ceilings, payoffs: Any) -> Any:
    """Marks the entries of `payoffs` [..., objective] that may, unrounded, reach a ceiling."""
    if ceilings is None:
        return np.zeros(payoffs.shape, bool)
    tops = np.array(ceilings)
    return (tops < np.inf) & (payoffs >= tops * (1 - 4 * float(np.finfo(payoffs.dtype).eps)))


def rules_out(ceilings: Ceilings, weights: Any, upper: Any) -> Any:
    """Whether a bound [...] at weights [..., objective] proves that all actions reach a ceiling."""
    if ceilings is None:
        return upper == -np.inf
    xp, tops = namespace((weights, upper)), np.array(ceilings)
    dearest = (weights * np.where(tops < np.inf, tops - 1, 0)).sum(-1)
    margin = 1 + (len(tops) + 2) * float(np.finfo(upper.dtype).eps)
    is_priced = ((weights > 0) & (tops == np.inf)).any(-1)
    return xp.where(is_priced, upper == -np.inf, upper < -dearest * margin)
