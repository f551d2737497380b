"""The progress bar of a long run. Host."""

import sys
import time
from typing import Any

DELAY = 2.0  # seconds before an unasked bar appears


class Progress:
    """Counts units of work, beside a remark. With `scaled`, as in 12.3M.

    With `wanted=None` it appears only on a long run, and only in a terminal or a notebook.
    """

    def __init__(self, wanted: bool | None, unit: str, *, scaled: bool = False) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        self._enabled = watched if wanted is None else wanted
        self._due = time.monotonic() + (DELAY if wanted is None else 0)
        self._layout = "{n_fmt}/{total_fmt} " + unit + " |{bar:20}| {elapsed}{postfix}"
        self._bar: Any = None
        self._scaled, self._total, self._text = scaled, 0, ""

    def expect(self, total: int, remark: str = "") -> None:
        self._total, self._text = total, remark

    @property
    def is_shown(self) -> bool:
        return self._enabled and time.monotonic() >= self._due

    def show(self, count: int) -> None:
        if not self.is_shown:
            return
        if self._bar is None:
            # The text bar works in Jupyter too, with no widgets to install.
            from tqdm import tqdm

            self._bar = tqdm(
                total=self._total,
                bar_format=self._layout,
                postfix=self._text,
                unit_scale=self._scaled,
            )
        self._bar.total, self._bar.n = self._total, count
        self._bar.set_postfix_str(self._text)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
