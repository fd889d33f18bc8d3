"""`normalize evaluate`: normalizers beside the two baselines that any normalizer has to beat."""

from collections.abc import Sequence
from typing import Any

from audit.engine.findings import Findings, saved_findings
from audit.engine.options import PathLike
from audit.errors import InputError
from audit.gaps.metrics import BERT, bert_score, bleu, bleu_tokenizer, chrf
from audit.normalizer.pairs import COLUMNS, read_pairs
from audit.normalizer.rewriter import load_rewriter
from audit.stats.seeds import over_seeds
from audit.training.models import by_system, model_files
from audit.version import __version__


def normalize_evaluate(
    pairs: Any,
    output: PathLike | None = None,
    *,
    models: PathLike | Sequence[PathLike],
    columns: Sequence[str] = COLUMNS,
    bertscore: bool = True,
    bert_model: str = BERT,
) -> Findings:
    """Score each model folder over its seeds. `standard_kept` is the share of standard sentences that it leaves alone."""
    tests = read_pairs(pairs, columns)
    dialect, standard = [pair.dialect for pair in tests], [pair.standard for pair in tests]
    systems = {
        name: [load_rewriter(file) for path in paths for file in model_files(path)]
        for name, paths in by_system(models).items()
    }
    if not systems:
        raise InputError("Name at least one --model.")
    metrics = {"chrf_pp": chrf(), "bleu": bleu(bleu_tokenizer(standard))} | (
        {"bertscore": bert_score(bert_model)} if bertscore else {}
    )
    runs: list[tuple[str, list[Any]]] = [
        ("copy", [list]),
        ("most frequent", [next(iter(systems.values()))[0].most_frequent]),
        *((name, [rewriter.rewrite for rewriter in own]) for name, own in systems.items()),
    ]
    rows = []
    for name, functions in runs:
        row, outputs = {"system": name, "runs": len(functions)}, [function(dialect) for function in functions]
        for key, metric in metrics.items():
            row |= over_seeds(
                key, [metric.score(metric.counts(found, standard).sum(axis=0).tolist()) for found in outputs]
            )
        kept = [sum(map(str.__eq__, function(standard), standard)) / len(standard) for function in functions]
        rows.append(row | over_seeds("standard_kept", kept))
    digests = ",".join(rewriter.saved.digest for own in systems.values() for rewriter in own)
    summary = {
        "complete": True,
        "pairs": len(tests),
        "metrics": list(metrics),
        "rows": rows,
        "signatures": {key: metric.signature for key, metric in metrics.items()},
        "signature": f"version:{__version__}|models:{digests}",
    }
    return saved_findings(summary, "normalize evaluate", output)
