"""Which topic an input listens to when nobody has said."""

from collections.abc import Sequence

# Discovery is gradual: the first of two cameras must not be taken for the only one.
SETTLE_S = 1.0


class TopicChoice:
    """The default name, or else the only topic of the right type."""

    def __init__(self, default: str, remapped: bool) -> None:
        self.topic = self.default = default
        self.candidates: Sequence[str] = ()
        self.searching = not remapped
        self._changed_at = 0.0

    def take_default(self) -> None:
        """The default has a publisher, so it is the input from now on."""
        self.topic, self.candidates, self.searching = self.default, (), False

    def keep(self) -> None:
        """The topic delivers. A restart of its driver, or a second sensor, must not move it."""
        self.candidates, self.searching = (), False

    def consider(self, candidates: Sequence[str], now: float) -> None:
        if not self.searching:
            return
        if candidates != self.candidates:
            self.candidates, self._changed_at = candidates, now
        elif now - self._changed_at >= SETTLE_S:
            self.topic = candidates[0] if len(candidates) == 1 else self.default
