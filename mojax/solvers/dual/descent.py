"""Lowers the dual function of one weight with an optax optimiser. Traced."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from mojax.solvers.dual.function import Plan, maxima, to_messages

ITERATIONS_PER_STEP = 32


class Descent(NamedTuple):
    """The multipliers are `origin + unit * position`."""

    origin: jax.Array  # [marginal row]
    position: jax.Array  # [marginal row]
    state: Any  # the optimiser's
    unit: jax.Array  # the mean loss per table; 0 before the first step
    temperature: jax.Array  # in that unit, before cooling
    heat: jax.Array  # halves from 1 whenever progress is slow


class Method(NamedTuple):
    optimizer: Any  # or None for the default
    smooth: bool

    def transformation(self) -> Any:
        import optax  # here, since it is slow to import

        if self.optimizer is not None:
            return optax.with_extra_args_support(self.optimizer)
        if self.smooth:
            return optax.chain(optax.sgd(1.0, momentum=0.99, nesterov=True))
        return optax.chain(optax.ema(0.85), optax.scale(-1.0))

    def begin(self, origin: jax.Array) -> Descent:
        position, zero = jnp.zeros_like(origin), jnp.zeros((), origin.dtype)
        return Descent(origin, position, self.transformation().init(position), zero, zero, zero + 1)

    def descend(
        self, plan: Plan, values: jax.Array, now: Descent, best: jax.Array
    ) -> tuple[Descent, jax.Array, jax.Array, jax.Array]:
        """Takes a step of many iterations, given the best known value.

        Returns also its best multipliers, their maxima, and the fraction of the gap that more
        steps may close.
        """
        limits, optimizer = jnp.finfo(values.dtype), self.transformation()
        cold, arity = limits.tiny**0.5, max(map(len, plan.edges.shapes))
        mean = jnp.where(values > -jnp.inf, values, 0).mean()
        typical = -jnp.where(best > -jnp.inf, best / plan.num_tables, mean)
        unit = jnp.where(now.unit > 0, now.unit, jnp.where(typical > 0, typical, 1))

        def evaluate(position: jax.Array, temperature: Any) -> tuple[jax.Array, jax.Array]:
            shifts = to_messages(plan.edges, values / unit, now.origin / unit + position)
            hard, soft = maxima(plan, values / unit, shifts, temperature)
            return soft.sum(), hard.sum()

        def gap(bound: jax.Array) -> jax.Array:
            return jnp.where(best > -jnp.inf, bound - best / unit, 1 - bound / 4).clip(0)

        temperature, warmest = cold, now.temperature
        if self.smooth:  # at first, smoothing adds about as much as the gap
            first = gap(evaluate(now.position, cold)[1]) / plan.num_tables
            warmest = jnp.where(now.unit > 0, warmest, first)
            temperature += now.heat * warmest

        def iterate(carry: Any, _: None) -> Any:
            position, state, lowest, chosen = carry
            (soft, hard), slope = jax.value_and_grad(evaluate, has_aux=True)(position, temperature)
            extras = {
                "value": soft,
                "grad": slope,
                "value_fn": lambda x: evaluate(x, temperature)[0],
            }
            move, state = optimizer.update(slope, state, position, **extras)
            chosen, lowest = jnp.where(hard < lowest, position, chosen), jnp.fmin(hard, lowest)
            if self.optimizer is None and self.smooth:
                move *= 1.3 * temperature / arity  # about the inverse of the curvature
            elif self.optimizer is None:
                move *= now.heat * gap(lowest) / (slope**2).sum().clip(0.1)  # Polyak's step
            return (position + move, state, lowest, chosen), (soft, hard)

        start = now.position, now.state, jnp.full_like(best, jnp.inf), now.position
        (position, state, lowest, chosen), (soft, hard) = jax.lax.scan(
            iterate, start, length=ITERATIONS_PER_STEP
        )
        early, late = soft.reshape(2, -1).min(1)
        promised = soft[-1] - hard[-1] if self.smooth else now.heat * gap(lowest)
        noise = 8 * limits.eps * jnp.abs(lowest)
        is_slow = ~(early - late > (0.001 if self.smooth else 0.03) * promised + noise)
        to_come = jnp.where(is_slow, jnp.where(promised > noise, promised / gap(lowest), 0), 1)
        heat = jnp.where(is_slow, now.heat / 2, now.heat)

        multipliers = now.origin + unit * chosen
        terms = maxima(plan, values, to_messages(plan.edges, values, multipliers), cold)[0]
        return (
            Descent(now.origin, position, state, unit, warmest, heat),
            multipliers,
            terms,
            to_come,
        )
