"""Sets Pareto UCB1* beside Pareto UCB1 and both bounds: `python -m bench.ucb_paper`."""

import jax
import matplotlib.pyplot as plt
import numpy as np

import mojax
from bench.measure import FIGURES, run_parts
from mojax import bandits

_EVEN = np.linspace(0.15, 0.95, 16)
INSTANCES = {
    "Six arms, 3 optimal": (bandits.six_arms(), 10**5),
    "Drugan and Nowé's 20 arms, 4 optimal": (bandits.drugan_nowe(), 10**6),
    "20 arms, 16 optimal": (
        bandits.Bernoulli([*zip(_EVEN, _EVEN[::-1], strict=True), *[[0.2, 0.2]] * 4]),
        10**5,
    ),
}


def figure(num_trials):
    picture, axes = plt.subplots(2, 3, figsize=(14, 7), layout="constrained", sharex="col")
    for (title, (arms, horizon)), (above, below) in zip(INSTANCES.items(), axes.T, strict=True):
        counts = {
            "UCB1*": 1,
            "UCB1, known": bandits.pareto_set(arms.means).sum(),
            "UCB1": len(arms.means),
        }
        runs, bounds = {}, {}
        for name, count in counts.items():
            policy = bandits.ParetoUCB1Star() if count == 1 else bandits.ParetoUCB1(count)
            runs[name] = bandits.simulate(
                jax.random.key(0),
                policy,
                arms,
                horizon,
                num_trials,
                10 * round(np.log10(horizon)) + 1,
                spacing="log",
            )
            bounds[name] = bandits.ucb1_bound(arms, runs[name].steps, count)
        mojax.plot.regret(runs, bound=bounds, ax=above)
        above.set(title=title, xlim=(100, horizon), ylim=(1, None))
        if above is not axes[0, -1]:
            above.get_legend().remove()

        print(f"{title}, {num_trials:,} trials\n  regret ± 95% (bound); excess over UCB1*")
        star, steps = runs["UCB1*"].regret(), runs["UCB1*"].steps
        for index, (name, each) in enumerate(runs.items()):
            # The policies share their keys, so the differences are paired.
            regret, excess = (
                bandits.estimate(x)
                for x in (
                    each.regret(),
                    100 * (each.regret() - star) / np.maximum(star.mean(0), 1e-9),
                )
            )
            band = excess.mean + 1.96 * np.outer([-1, 1], excess.standard_error)
            below.plot(steps, excess.mean, color=f"C{index}")
            below.fill_between(steps, *band, color=f"C{index}", alpha=0.25, linewidth=0)
            for at in np.flatnonzero(np.isin(steps, [10**3, 10**4, horizon])):
                print(
                    f"  {name:12}{steps[at]:9,}: "
                    f"{regret.mean[at]:.1f} ± {1.96 * regret.standard_error[at]:.1f} "
                    f"({bounds[name][at]:.0f}); "
                    f"{excess.mean[at]:+.1f}% ± {1.96 * excess.standard_error[at]:.1f}"
                )
        below.set(xlabel="pulls", ylabel="regret above UCB1*'s, %", ylim=(-2, 14))
    picture.savefig(FIGURES / "ucb.png", dpi=80)


if __name__ == "__main__":
    run_parts(__doc__, {"figure": figure}, trials=2048)
