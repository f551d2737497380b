"""Built-in arms."""

from mojax.bandits.arms import Bernoulli


def six_arms() -> Bernoulli:
    """Three optimal arms in two objectives, and three with gaps of 0.1, 0.2 and 0.1."""
    return Bernoulli([(0.8, 0.3), (0.6, 0.6), (0.3, 0.8), (0.5, 0.45), (0.4, 0.2), (0.2, 0.5)])


def drugan_nowe(num_arms: int = 20) -> Bernoulli:
    """The arms of Drugan and Nowé (2013): four optimal, two close, and the rest at 0.48."""
    if num_arms < 6:
        raise ValueError(f"Drugan and Nowé's instance has at least 6 arms; got {num_arms}.")
    first = [(0.55, 0.5), (0.53, 0.51), (0.52, 0.54), (0.5, 0.57), (0.51, 0.51), (0.5, 0.5)]
    return Bernoulli(first + [(0.48, 0.48)] * (num_arms - 6))
