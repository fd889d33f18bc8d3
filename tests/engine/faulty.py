"""Measures that misbehave on purpose. Ray's workers import them from here."""

import os
import signal
from dataclasses import dataclass
from pathlib import Path

from audit.skew.measure import ScanMeasure


@dataclass(frozen=True)
class Deadly(ScanMeasure):
    """Kills its worker after the first batch of one file: every time, or only until `flag` exists."""

    victim: str = ""
    flag: Path | None = None

    def measure(self, unit, batches):
        if unit.file.relative == self.victim and not (self.flag and self.flag.exists()):
            next(batches)
            if self.flag:
                self.flag.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().measure(unit, batches)
