"""Picks the calls that are worth a closer look: all of them at low rates, and few at high ones."""

from math import inf

from daxpy.figures.call_statistics import CallCounts

_WINDOW = 0.25  # seconds
_AIM, _MOST = 100, 128  # calls taken in a window
# Primes, so that they seldom keep step with a number of connections or keys.
_STRIDES = (1, 3, 7, 13, 31, 61, 127)
_RUN, _RUN_GAP = 8, 0.5  # hits, and seconds


class Sampler:
    """Takes every nth call. The last window's rate decides n, and a burst raises it to the most.

    The path of a hit decrements `countdown` itself, because calling `is_due` would cost it 1%.
    """

    __slots__ = ("_seen", "_stride", "_taken", "countdown", "takes_all", "weight", "window_ends")

    def __init__(self) -> None:
        self.countdown = 1
        self.window_ends = -inf
        self.weight = 1
        self.takes_all = False
        self._stride = 1
        self._seen = self._taken = 0

    def is_due(self, now: float) -> bool:
        """Count a call, and say whether to `take` it."""
        self.countdown -= 1
        return self.has_come_due(now)

    def has_come_due(self, now: float) -> bool:
        return not self.countdown or now > self.window_ends

    def take(self, now: float) -> int:
        """Take a call that is due. Gives the number of calls that it stands for."""
        stands_for = self.weight - self.countdown
        self._seen += stands_for
        if now > self.window_ends:
            expected = self._seen * _WINDOW / (now - self.window_ends + _WINDOW)
            self._stride = next((n for n in _STRIDES if expected <= n * _AIM), _STRIDES[-1])
            self.window_ends, self._seen, self._taken = now + _WINDOW, 0, 0
        self._taken += 1
        if self._taken == _MOST:
            self._stride = _STRIDES[-1]
        self.countdown = self.weight = 1 if self.takes_all else self._stride
        return stands_for


def pick_hit(counts: CallCounts, now: float) -> bool:
    """Pick short runs of the hits of each table and operation, however busy the others are.

    Single picks could always find the same key, if an application reads its keys in a fixed order.
    """
    if now <= counts.next_pick:
        return False
    counts.picks += 1
    if not counts.picks % _RUN:
        counts.next_pick = now + _RUN_GAP
    return True
