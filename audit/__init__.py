"""Measure and correct dialect skew in corpora, tokenizers and model output.

Each command is a function here. They load on first use, so that importing the package costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

from audit.errors import AuditError, InputError
from audit.version import __version__

if TYPE_CHECKING:
    from audit.engine.progress import status
    from audit.jobs import run
    from audit.lexicon.pairs import load_lexicon
    from audit.reporting.page import report
    from audit.skew.scanning import load_scan, merge, scan
    from audit.tokenizer.extension import extend
    from audit.tokenizer.fairness import fertility

_HOMES = {
    "engine.progress": ["status"],
    "jobs": ["run"],
    "lexicon.pairs": ["load_lexicon"],
    "reporting.page": ["report"],
    "skew.scanning": ["load_scan", "merge", "scan"],
    "tokenizer.extension": ["extend"],
    "tokenizer.fairness": ["fertility"],
}

__all__ = [
    "AuditError",
    "InputError",
    "__version__",
    "extend",
    "fertility",
    "load_lexicon",
    "load_scan",
    "merge",
    "report",
    "run",
    "scan",
    "status",
]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"audit.{home}"), name)
    raise AttributeError(f"module 'audit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
