"""Times the bandit simulator beside a compiled loop: `python -m bench.bandits [PART ...]`."""

import functools
import re
from pathlib import Path

import jax
import numpy as np

from bench import compiled_loop
from bench.measure import alone, run_parts, timed
from mojax import bandits

KEY, NUM_TRIALS = jax.random.key(0), 2048
INSTANCES = bandits.six_arms(), bandits.drugan_nowe(20)
POLICIES = {
    "UCB1*": bandits.ParetoUCB1Star(),
    "UCB1": bandits.ParetoUCB1(),
    "KL-UCB": bandits.ParetoKLUCB(),
    "Thompson, Beta": bandits.ParetoThompson("beta"),
    "Thompson, Gaussian": bandits.ParetoThompson("gaussian"),
    "linear": bandits.ScalarizedUCB1("linear"),
    "Chebyshev": bandits.ScalarizedUCB1("chebyshev"),
    "Gini": bandits.GeneralizedGini(),
    "uniform": bandits.Uniform(),
}


def last_pulls(policy, arms, num_steps, num_trials=NUM_TRIALS):
    return bandits.simulate(KEY, policy, arms, num_steps, num_trials, progress=False).pulls[:, -1]


def race(arms, num_steps, **routes):
    """Takes turns, checks that the regrets agree, and prints the median rates."""
    first = {name: timed(route) for name, route in routes.items()}
    regrets = [bandits.estimate(bandits.regret(pulls, arms.means)) for _, pulls in first.values()]
    for mean, error in regrets:
        assert abs(mean - regrets[0].mean) < 5 * 2**0.5 * error, regrets
    seconds = np.median([[timed(route)[0] for route in routes.values()] for _ in range(5)], axis=0)
    print(f"{len(arms.means)} arms, {NUM_TRIALS:,} trials of {num_steps:,} steps")
    for name, later, (mean, _) in zip(routes, seconds, regrets, strict=True):
        print(
            f"  {name:10} {NUM_TRIALS * num_steps / later / 1e6:4.0f} M pulls/s, "
            f"{seconds[0] / later:.2f}x; {later:.2f} s, first call {first[name][0]:.2f} s; "
            f"regret {mean:.1f}"
        )


def beside_the_loop(num_steps=100_000):
    for arms in INSTANCES:
        loop = functools.partial(compiled_loop.fastest(arms.means), num_steps, NUM_TRIALS)
        ours = functools.partial(last_pulls, POLICIES["UCB1*"], arms, num_steps)
        race(arms, num_steps, C=loop, mojax=ours)


def own_policy(num_steps=50_000):
    """The policy in the manual beside its twin, and the twin under a user's `jit`."""
    page = (Path(__file__).parents[1] / "docs" / "own-policies.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names := {"__name__": __name__})
    for arms in INSTANCES:
        twin, own = (
            functools.partial(last_pulls, policy, arms, num_steps)
            for policy in (POLICIES["UCB1*"], names["MyUCB"]())
        )
        jitted = jax.jit(functools.partial(last_pulls, num_steps=num_steps))
        traced = lambda arms=arms, run=jitted: np.asarray(run(POLICIES["UCB1*"], arms))  # noqa: E731
        race(arms, num_steps, built_in=twin, own=own, under_jit=traced)


def every_policy(num_steps=10_000):
    print("policy: M pulls/s, time over UCB1*'s, seconds to compile")
    for num_arms, num_trials in (6, 2048), (20, 1024), (200, 128):
        for num_objectives in 2, 5:
            means = np.random.default_rng(num_arms).uniform(0.1, 0.9, (num_arms, num_objectives))
            print(f"{num_arms} arms, {num_objectives} objectives, {num_trials:,} trials")
            times = []
            for name, policy in POLICIES.items():
                run = functools.partial(last_pulls, policy, bandits.Bernoulli(means))
                jax.clear_caches()
                compiling = timed(run, 1, 1)[0]
                times.append(min(timed(run, num_steps, num_trials)[0] for _ in range(3)))
                rate = num_trials * num_steps / times[-1] / 1e6
                print(f"  {name:19} {rate:6.1f} {times[-1] / times[0]:5.2f} {compiling:5.2f}")


def _long_run():
    return timed(last_pulls, POLICIES["UCB1*"], INSTANCES[1], 10**6, 4096)[0]


def memory():
    seconds, peak = alone(_long_run)
    print(f"20 arms, 4,096 trials of 1,000,000 steps: {seconds:.0f} s, peak {peak:.2f} GiB")


if __name__ == "__main__":
    parts = {"loop": beside_the_loop, "own": own_policy, "policies": every_policy, "memory": memory}
    run_parts(__doc__, parts)
