"""What solvers' options have in common. Host."""

from mojax.compiling import on_cpu

MAX_COUNT = 2**31 - 1  # kernels count in int32


class TooWideError(ValueError):
    """The solver's tables would need more memory than is allowed."""


def check_progress(min_progress: float) -> None:
    if not 0 <= min_progress < 1:
        raise ValueError(f"`min_progress` must lie in [0, 1); got {min_progress!r}.")


def check_memory(max_memory: float) -> None:
    if not max_memory > 0:
        raise ValueError(f"`max_memory` must be a positive number of bytes; got {max_memory}.")


def lanes_for(fit: int, on_a_cpu: int, elsewhere: int) -> int:
    """Returns the lanes of one batch, where `fit` lanes fit in memory."""
    if not on_cpu():
        return min(1 << max(fit.bit_length() - 1, 0), elsewhere)
    return on_a_cpu if fit >= 1024 else 32 if fit >= 32 else 1  # XLA does not vectorise fewer
