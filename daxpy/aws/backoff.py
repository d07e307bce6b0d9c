"""How long to wait before trying again."""

import random


def backoff(failures: int, first: float, longest: float) -> float:
    """Seconds that double with each failure. Chance takes off up to half, to spread callers out."""
    return min(first * 2.0 ** min(failures, 10), longest) * random.uniform(0.5, 1)
