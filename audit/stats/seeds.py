"""A figure over several training runs."""

import statistics
from collections.abc import Sequence
from typing import Any


def over_seeds(name: str, values: Sequence[float]) -> dict[str, Any]:
    """The mean, the sample standard deviation (None for one run) and each run's own value."""
    spread = statistics.stdev(values) if len(values) > 1 else None
    return {name: statistics.fmean(values), f"{name}_sd": spread, f"{name}_runs": list(values)}
