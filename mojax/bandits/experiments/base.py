"""Asking for pulls and telling rewards, in any order and over any time. Host."""

import collections
import itertools
from collections.abc import Hashable, Iterable
from typing import Any

import jax
import numpy as np

import mojax.archive as archive
from mojax.bandits import checks
from mojax.bandits.driver.hoist import PLAYING, is_ours
from mojax.bandits.driver.launch import check_policy
from mojax.bandits.experiments.steps import Steps
from mojax.bandits.policy import Choice

MAX_BATCH = 2**20


class Driven(archive.Saveable):
    """Within it an arm is an index, or for a graph a tuple of them."""

    _SAVED: tuple[str, ...] = ("spec", "seed", "num_draws", "state", "rewards")  # as they are

    def __init__(self, policy: Any, spec: Any, seed: int) -> None:
        if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**32:
            raise ValueError(f"`seed` must be a whole number from 0 to {2**32 - 1}; got {seed!r}.")
        self._spec, self._seed, self._num_draws = spec, int(seed), 0
        self._pending: dict[Hashable, collections.deque[Choice]] = {}
        self._arms: list[Any] = []
        self._rewards: list[np.ndarray] = []
        self._state: Any = None
        self.use(policy)

    def use(self, policy: Any) -> None:
        """Changes the policy, which then learns from the history.

        Pending pulls are forgotten, and can still be told.

        Files hold no code, so a loaded experiment that had a policy of your own needs the same one
        again. It then goes on exactly where it was.
        """
        check_policy(policy, PLAYING)
        if is_ours(policy) and hasattr(policy, "check_size"):
            policy.check_size(self._spec.num_arms)
        steps = Steps(policy, jax.random.key(self._seed))
        state = steps.call("init", self._spec)
        if getattr(self, "policy", policy) is None:
            state = self._take_over(steps, state)
        else:
            if self._arms:
                state = steps.replay(
                    self._num_draws, state, *map(np.array, (self._arms, self._rewards))
                )
            self._pending, self._num_draws = {}, self._num_draws + len(self._arms)
        self.policy: Any = policy
        self._steps, self._state = steps, state

    def _take_over(self, steps: Steps, blank: Any) -> Any:
        """Gives the saved leaves the policy's own classes again."""
        leaves, tree = jax.tree.flatten(blank)
        if [(x.shape, x.dtype) for x in leaves] != [(x.shape, x.dtype) for x in self._state]:
            raise ValueError("This policy keeps another state than the one that was saved.")
        state = jax.tree.unflatten(tree, self._state)
        choice = jax.tree.structure(steps.ask(0, state, self._count_pending())[1])
        for arm, waiting in self._pending.items():
            self._pending[arm] = collections.deque(jax.tree.unflatten(choice, x) for x in waiting)
        return state

    @property
    def state(self) -> Any:
        """The policy's."""
        if self.policy is None:
            raise ValueError("This experiment had a policy of your own. Call `use(policy)` first.")
        return self._state

    @property
    def num_observations(self) -> int:
        return len(self._arms)

    @property
    def pending(self) -> list[Any]:
        """The pulls that were asked for, and are neither told nor cancelled."""
        return [self._name(arm) for arm, waiting in self._pending.items() for _ in waiting]

    def ask(self) -> Any:
        """Returns the next arm to pull, or None if the policy is done or must wait for rewards."""
        state = self.state
        wants, choice, state = self._steps.ask(self._num_draws, state, self._count_pending())
        if not wants:
            return None
        name = self._name(arm := _hashable(choice.arm))
        self._pending.setdefault(arm, collections.deque()).append(choice)
        self._state, self._num_draws = state, self._num_draws + 1
        return name

    def ask_many(self, count: int) -> list[Any]:
        """Returns up to `count` arms, to pull before their rewards are known."""
        asked = (self.ask() for _ in range(checks.count("count", count, MAX_BATCH)))
        return list(itertools.takewhile(lambda arm: arm is not None, asked))

    def tell(self, arm: Any, reward: Any) -> None:
        """Records a reward, for the oldest pending pull of that arm or for one never asked."""
        self.tell_many([arm], [reward])

    def tell_many(self, arms: Iterable[Any], rewards: Iterable[Any]) -> None:
        """As `tell` for each pair, in order. After an error, nothing has changed."""
        indices, found = list(map(self._index, arms)), list(map(self._reward, rewards))
        if len(indices) != len(found):
            raise ValueError(f"Got {len(indices)} arms but {len(found)} rewards.")
        self._record(indices, found)

    def _record(self, arms: list[Any], rewards: list[np.ndarray]) -> None:
        state, num_draws, used = self.state, self._num_draws, collections.Counter[Hashable]()

        def claim(index: int) -> Choice | None:
            waiting = self._pending.get(arms[index], ())
            if used[arms[index]] == len(waiting):
                return None
            used[arms[index]] += 1
            return waiting[used[arms[index]] - 1]

        claims = [(claim(index), index) for index in range(len(arms))]
        for is_unasked, group in itertools.groupby(claims, lambda pair: pair[0] is None):
            if is_unasked:
                rows = [index for _, index in group]
                own = (np.array([column[index] for index in rows]) for column in (arms, rewards))
                state, num_draws = self._steps.replay(num_draws, state, *own), num_draws + len(rows)
            else:
                for choice, index in group:
                    state = self._steps.tell(state, choice, rewards[index])
        for arm in used.elements():
            self._drop(arm)
        self._state, self._num_draws = state, num_draws
        self._arms += arms
        self._rewards += rewards

    def cancel(self, arm: Any = None) -> None:
        """Gives up on an arm's oldest pending pull, or by default on all pending pulls."""
        if arm is None:
            self._pending.clear()
        elif (index := self._index(arm)) in self._pending:
            self._drop(index)
        else:
            raise ValueError(f"No pull of {arm!r} is pending.")

    def _drop(self, arm: Hashable) -> None:
        self._pending[arm].popleft()
        if not self._pending[arm]:
            del self._pending[arm]

    def _progress(self) -> dict[str, Any]:
        is_known = archive.can_save(self.policy)
        waiting = [jax.tree.leaves(choice) for each in self._pending.values() for choice in each]
        return {
            "policy": self.policy if is_known else None,
            "spec": self._spec,
            "seed": self._seed,
            "num_draws": self._num_draws,
            "state": tuple(jax.tree.leaves(self._state)),
            "pending": [arm for arm, each in self._pending.items() for _ in each],
            "choices": list(map(tuple, waiting)),
            "pulled": np.array(self._arms, np.int32),
            "rewards": self._rewards,
        }

    @classmethod
    def _restore(cls, policy: Any, **saved: Any) -> Any:
        new = object.__new__(cls)
        new.policy, new._pending = None, {}
        for arm, choice in zip(saved.pop("pending"), saved.pop("choices"), strict=True):
            new._pending.setdefault(arm, collections.deque()).append(choice)
        new._arms = list(map(_hashable, saved.pop("pulled")))
        vars(new).update({f"_{name}": value for name, value in saved.items() if name in cls._SAVED})
        if policy is not None:
            new.use(policy)
        return new

    def _count_pending(self) -> Any:
        raise NotImplementedError

    def _name(self, arm: Any) -> Any:
        raise NotImplementedError

    def _index(self, arm: Any) -> Any:
        raise NotImplementedError

    def _reward(self, reward: Any) -> np.ndarray:
        raise NotImplementedError


def _hashable(arm: np.ndarray) -> Hashable:
    return tuple(arm.tolist()) if arm.ndim else int(arm)
