"""What a reader has to say about a recording that it can still use."""

import logging
from collections.abc import Callable

_MAX_MESSAGES = 20
_LOGGER = logging.getLogger(__name__)


class Notes:
    """Shows each message once, and only the first few: a bad bag repeats itself at 10 Hz."""

    def __init__(self, show: Callable[[str], None] = _LOGGER.warning) -> None:
        self.messages: list[str] = []
        self.incomplete = False
        self._show = show

    def remark(self, message: str) -> None:
        """Say something that costs no data."""
        if message in self.messages or len(self.messages) > _MAX_MESSAGES:
            return
        if len(self.messages) == _MAX_MESSAGES:
            message = "further warnings are not shown"
        self.messages.append(message)
        self._show(message)

    def loss(self, message: str) -> None:
        """Say that part of the recording could not be used."""
        self.incomplete = True
        self.remark(message)
