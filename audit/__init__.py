"""Measure and correct dialect skew in corpora, tokenizers and model output.

Each command is a function here. They load on first use, so that importing the package costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

from audit.errors import AuditError, InputError
from audit.version import __version__

if TYPE_CHECKING:
    from audit.curate.filtering import filter
    from audit.curate.gate import check
    from audit.curate.rebalancing import rebalance
    from audit.debias.augmenting import augment
    from audit.debias.identifying import identify_predict, identify_train
    from audit.debias.nlu import nlu_evaluate, nlu_train
    from audit.dialign.building import reference_build
    from audit.dialign.evaluation import reference_evaluate
    from audit.dialign.scoring import score
    from audit.engine.progress import status
    from audit.gaps.learning import curve
    from audit.gaps.lexical import similarity
    from audit.gaps.measuring import gap
    from audit.gaps.phonetic import vowels
    from audit.generation.study import generate
    from audit.integrations.batches import ScoreBatch
    from audit.integrations.dolma import dolma_attributes
    from audit.jobs import run
    from audit.lexicon.pairs import load_lexicon
    from audit.normalizer.applying import normalize_apply
    from audit.normalizer.evaluation import normalize_evaluate
    from audit.normalizer.learning import normalize_train
    from audit.normalizer.pivot import normalize_pivot
    from audit.reporting.page import report
    from audit.skew.scanning import load_scan, merge, scan
    from audit.tokenizer.extension import extend
    from audit.tokenizer.fairness import fertility

_HOMES = {
    "curate.filtering": ["filter"],
    "curate.gate": ["check"],
    "curate.rebalancing": ["rebalance"],
    "debias.augmenting": ["augment"],
    "debias.identifying": ["identify_predict", "identify_train"],
    "debias.nlu": ["nlu_evaluate", "nlu_train"],
    "dialign.building": ["reference_build"],
    "dialign.evaluation": ["reference_evaluate"],
    "dialign.scoring": ["score"],
    "engine.progress": ["status"],
    "gaps.learning": ["curve"],
    "gaps.lexical": ["similarity"],
    "gaps.measuring": ["gap"],
    "gaps.phonetic": ["vowels"],
    "generation.study": ["generate"],
    "integrations.batches": ["ScoreBatch"],
    "integrations.dolma": ["dolma_attributes"],
    "jobs": ["run"],
    "lexicon.pairs": ["load_lexicon"],
    "normalizer.applying": ["normalize_apply"],
    "normalizer.evaluation": ["normalize_evaluate"],
    "normalizer.learning": ["normalize_train"],
    "normalizer.pivot": ["normalize_pivot"],
    "reporting.page": ["report"],
    "skew.scanning": ["load_scan", "merge", "scan"],
    "tokenizer.extension": ["extend"],
    "tokenizer.fairness": ["fertility"],
}

__all__ = [
    "AuditError",
    "InputError",
    "ScoreBatch",
    "__version__",
    "augment",
    "check",
    "curve",
    "dolma_attributes",
    "extend",
    "fertility",
    "filter",
    "gap",
    "generate",
    "identify_predict",
    "identify_train",
    "load_lexicon",
    "load_scan",
    "merge",
    "nlu_evaluate",
    "nlu_train",
    "normalize_apply",
    "normalize_evaluate",
    "normalize_pivot",
    "normalize_train",
    "rebalance",
    "reference_build",
    "reference_evaluate",
    "report",
    "run",
    "scan",
    "score",
    "similarity",
    "status",
    "vowels",
]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"audit.{home}"), name)
    raise AttributeError(f"module 'audit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
