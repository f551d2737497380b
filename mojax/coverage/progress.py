"""The progress bar of a long run. Host."""

import sys
import time
from typing import Any

DELAY = 2.0  # seconds before an unasked bar appears


class Progress:
    """Counts solves, beside the latest certificate.

    With `wanted=None` it appears only on a long run, and only in a terminal or a notebook.
    """

    def __init__(self, wanted: bool | None) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._enabled = watched if wanted is None else wanted
        self._due = time.monotonic() + (DELAY if wanted is None else 0)
        self._bar: Any = None
        self._total, self._text = 0, ""

    def expect(self, total: int, num_vectors: int, epsilon: float) -> None:
        """Starts a round that ends at `total` solves."""
        self._total, self._text = total, f"{num_vectors} vectors, epsilon {epsilon:.3g}"

    def show(self, num_solves: int) -> None:
        if not self._enabled or time.monotonic() < self._due:
            return
        if self._bar is None:
            # The text bar works in Jupyter too, with no widgets to install.
            from tqdm import tqdm

            layout = "{n_fmt}/{total_fmt} solves |{bar:20}| {elapsed}{postfix}"
            self._bar = tqdm(total=self._total, bar_format=layout, postfix=self._text)
        self._bar.total, self._bar.n = self._total, num_solves
        self._bar.set_postfix_str(self._text)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
