"""The policy contract, and the running means that most policies keep. Traced, for one trial."""

import dataclasses
import inspect
import re
from typing import Any, NamedTuple, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from mojax.archive import saved
from mojax.arrays import is_traced
from mojax.bandits.draws import below
from mojax.bandits.spec import Spec
from mojax.pytree import frozen, static


@saved
class Choice(NamedTuple):
    arm: jax.Array
    memo: Any = None  # whatever `update` needs back, such as the weight that was drawn


@dataclass_transform(frozen_default=True, field_specifiers=(static,))
class Policy:
    """Three pure functions of one trial.

    A subclass with no `__init__` is a frozen dataclass and a pytree. Fields declared as `int`,
    `bool`, `str`, `Literal` or `Callable` are part of the compiled program. The rest can be traced.
    """

    def __init_subclass__(cls) -> None:
        if "__init__" in vars(cls):
            return
        declared = inspect.get_annotations(cls)
        for name, kind in declared.items():
            default = vars(cls).get(name, dataclasses.MISSING)
            words = set(re.findall(r"\w+", str(kind)))
            is_fixed = words & {"Literal", "Callable"} or (
                words & {"int", "bool", "str"} and not words & {"float", "Array"}
            )
            if is_fixed and not isinstance(default, dataclasses.Field):
                setattr(cls, name, static(default=default))
        # A dataclass would ignore a new default that has no annotation.
        for name, field in getattr(cls, "__dataclass_fields__", {}).items():
            if name in vars(cls) and name not in declared:
                cls.__annotations__[name] = field.type
                options = {"kw_only": field.kw_only, "metadata": field.metadata}
                setattr(cls, name, dataclasses.field(default=vars(cls)[name], **options))
        frozen(cls)

    def init(self, spec: Any) -> Any:
        """Returns the state before any pull: a pytree of arrays, whose shapes never change."""
        raise NotImplementedError

    def select(self, key: jax.Array, state: Any) -> tuple[Choice, Any]:
        raise NotImplementedError

    def update(self, state: Any, choice: Choice, reward: ArrayLike) -> Any:
        """Returns the state after `reward` [objective], in the user's units."""
        raise NotImplementedError


@saved
class Averages(NamedTuple):
    """Each arm's pulls and mean oriented reward, to full precision at any horizon."""

    spec: Spec
    num_pulls: jax.Array
    counts: jax.Array  # [arm]
    radii: jax.Array  # [arm]: 1 / sqrt(count), infinite before the first pull
    totals: jax.Array  # [arm, objective]; at a scale of 0, the last reward
    lost: jax.Array  # [arm, objective]: what rounding has left out of the totals
    cache: Any = None  # for what a policy derives from these, and would rather not derive again

    @classmethod
    def empty(cls, spec: Spec, groups: tuple[int, ...] = ()) -> "Averages":
        """With `groups`, keeps separate averages on those leading axes."""
        counts = jnp.zeros((*groups, spec.num_arms), jnp.int32)
        zeros = jnp.zeros((*counts.shape, spec.num_objectives))
        spec = jax.tree.map(lambda leaf: jnp.asarray(leaf, float), spec)
        return cls(spec, jnp.zeros(groups, jnp.int32), counts, counts + jnp.inf, zeros, zeros)

    def group(self, which: ArrayLike) -> "Averages":
        """Returns the averages of one group."""
        rest = jax.tree.map(lambda leaf: leaf[which], self[1:])
        return Averages(self.spec, *rest)

    @property
    def means(self) -> jax.Array:
        """[arm, objective], 0 before the first pull."""
        counts = jnp.maximum(self.counts, 1)[..., None]
        return self.totals / jnp.where(self.spec.scale[..., None, :] > 0, counts, 1)

    def add(self, arm: ArrayLike, reward: ArrayLike, group: tuple[Any, ...] = ()) -> "Averages":
        """Returns the averages after a pull. `reward` is in the user's units."""
        if not is_traced(arm) and not 0 <= np.asarray(arm) < self.spec.num_arms:
            raise ValueError(f"An arm must be from 0 to {self.spec.num_arms - 1}; got {arm}.")
        at = (*group, arm)
        # Without noise one reward is the mean, and a sum would round equal means apart.
        before = jnp.where(self.spec.scale > 0, self.totals[at], 0)
        count, term = self.counts[at] + 1, self.spec.orient(reward) + self.lost[at]
        total = before + term
        return self._replace(
            num_pulls=self.num_pulls.at[group].add(1),
            counts=self.counts.at[at].set(count),
            radii=self.radii.at[at].set(jnp.sqrt(1 / count.astype(float))),
            totals=self.totals.at[at].set(total),
            lost=self.lost.at[at].set(term - (total - before)),
        )

    def upper(self, level: ArrayLike) -> jax.Array:
        """Returns [arm, objective]: `mean + scale * sqrt(level / count)`, infinite if untried."""
        radii, scale = self.radii[..., None], self.spec.scale
        means = self.totals * jnp.where(scale > 0, radii * radii, 1)  # a division is far slower
        return jnp.where(radii > 1, jnp.inf, means + scale * jnp.sqrt(level) * radii)


class AveragingPolicy(Policy):
    """A policy whose state is `Averages`. A subclass needs only `select`."""

    def init(self, spec: Spec) -> Averages:
        return Averages.empty(spec)

    def update(self, state: Averages, choice: Choice, reward: ArrayLike) -> Averages:
        return state.add(choice.arm, reward)


@saved
class Uniform(Policy):
    """Pulls every arm with the same probability."""

    def init(self, spec: Spec) -> Spec:
        return spec

    def select(self, key: jax.Array, state: Spec) -> tuple[Choice, Spec]:
        return Choice(below(key, state.num_arms)), state

    def update(self, state: Spec, choice: Choice, reward: ArrayLike) -> Spec:
        state.orient(reward)
        return state
