"""The one way in which readers and pipelines report a problem that they can go on after."""

import logging
from collections.abc import Callable

from neuro_perception.errors import without_figures

_MAX_MESSAGES = 20
_LOGGER = logging.getLogger(__name__)


class Notes:
    """Shows each message once, and only the first few: a bad bag repeats itself at 10 Hz.

    A node's `Diagnostics` is the other kind, which repeats a problem for as long as it lasts.
    """

    def __init__(self, show: Callable[[str], None] = _LOGGER.warning) -> None:
        self.messages: list[str] = []
        self.incomplete = False
        self._show = show
        self._kinds: set[str] = set()

    def remark(self, message: str) -> None:
        """Say something that costs no data."""
        if message in self.messages or len(self.messages) > _MAX_MESSAGES:
            return
        if len(self.messages) == _MAX_MESSAGES:
            message = "further warnings are not shown"
        self.messages.append(message)
        self._show(message)

    def remark_once(self, message: str) -> None:
        """Remark, unless an earlier message differed only in its figures."""
        kind = without_figures(message)
        if kind not in self._kinds and len(self._kinds) <= _MAX_MESSAGES:
            self._kinds.add(kind)
            self.remark(message)

    def loss(self, message: str) -> None:
        """Say that part of the input could not be used."""
        self.incomplete = True
        self.remark(message)
