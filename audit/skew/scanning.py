"""`scan` and `merge`: how a corpus leans, and the result that they share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import polars as pl

from audit.corpus.domains import DERIVED, field_for
from audit.corpus.store import Store
from audit.debias.identifier import Identifier
from audit.dialign.choice import choose_scorer, layouts_of
from audit.engine import plan as planning
from audit.engine.folder import PAIRS, REJECTED, RunFolder, RunWriter, open_run
from audit.engine.labels import Labeller
from audit.engine.ledger import Ledger
from audit.engine.options import CorpusOptions, PathLike, as_list, fields_for, open_corpus
from audit.engine.run import execute, gather
from audit.errors import InputError
from audit.lexicon.pairs import BUILTIN, Lexicon, LexiconName, load_lexicon
from audit.skew import breakdown
from audit.skew.measure import ScanMeasure
from audit.skew.totals import Totals
from audit.tokenizer.loading import expand_names, load_tokenizer


@dataclass(frozen=True, repr=False)
class ScanResult:
    summary: dict[str, Any]  # what --json prints
    pairs: pl.DataFrame
    by: dict[str, pl.DataFrame]
    rejected: pl.DataFrame

    @property
    def complete(self) -> bool:
        return bool(self.summary["complete"])

    @property
    def skew(self) -> pl.DataFrame:
        """A row for each category."""
        return pl.DataFrame([{"category": name, **row} for name, row in self.summary["skew"].items()])

    @property
    def groups(self) -> pl.DataFrame:
        """A row for each group."""
        return pl.DataFrame([{"group": name, **row} for name, row in self.summary["groups"].items()])

    def __repr__(self) -> str:
        return f"ScanResult({self.summary['documents']:,} documents, complete={self.complete})\n{self.skew}"


def scan(
    sources: Any,
    output: PathLike | None = None,
    *,
    lexicon: LexiconName | Lexicon = BUILTIN,
    by: str | Sequence[str] = (),
    tokenizers: str | Sequence[str] = (),
    score: bool = False,
    reference: PathLike = BUILTIN,
    cohorts: PathLike | None = None,
    max_groups: int = breakdown.MAX_GROUPS,
    sample: float | None = None,
    seed: int = 0,
    shard: str | None = None,
    dry_run: bool = False,
    **options: Unpack[CorpusOptions],
) -> ScanResult | planning.DryRun:
    """Count American and British variants in a corpus.

    `sources` are paths, globs, URLs or presets, or else strings, an Arrow table, a data frame or a `datasets`
    object. With `output`, results are saved in that folder and the same call again continues from them.
    Damaged input does not raise: check `result.complete`.
    """
    keys, loaded = as_list(by), load_lexicon(lexicon)
    counted = {name: load_tokenizer(name) for name in expand_names(as_list(tokenizers))}
    corpus = open_corpus(sources, options, output)
    labellers: dict[str, Labeller] = {}
    if (score or reference != BUILTIN) and not dry_run:
        labellers["score"] = choose_scorer(
            {"reference": reference, "lexicon": loaded}, layouts_of(corpus, options)
        )
    if cohorts is not None:
        labellers["cohorts"] = Identifier.load(cohorts)
    measure = ScanMeasure(
        fields_for(options, [field_for(key) for key in keys]), loaded, tuple(keys), counted, labellers
    )
    plan = planning.make_plan(
        "scan", corpus, measure, split_bytes=options.get("split_bytes"), sample=sample, seed=seed, shard=shard
    )
    if dry_run:
        return planning.dry_run(plan)
    store = None if output is None else Store.at(output, options.get("storage_options"))
    with open_run(store, "scan") as folder:
        totals = Totals(plan.outline, loaded)
        ledger, _ = execute(plan, measure, totals.add, options, folder)
        result = _finish(totals, ledger, folder, max_groups, plan.shard)
    if not (plan.shard or totals.is_sampled):
        _refuse_absent_keys(result, ledger)
    return result


def merge(
    runs: Sequence[PathLike],
    output: PathLike,
    *,
    max_groups: int = breakdown.MAX_GROUPS,
    max_rejected: int = 0,
    storage_options: Mapping[str, Any] | None = None,
) -> ScanResult:
    """Join the shards of one scan into the result that the unsharded scan gives."""
    folders = [RunFolder(Store.at(run, storage_options)).of("scan") for run in as_list(runs)]
    if not folders:
        raise InputError("Name the run folders to merge.")
    outline, _ = folders[0].plan()
    for folder in folders[1:]:
        other, _ = folder.plan()
        if [step.key for step in other.steps] != [step.key for step in outline.steps]:
            changed = [
                name for name in outline.settings if outline.settings[name] != other.settings.get(name)
            ]
            raise InputError(
                f"{folder.store} and {folders[0].store} are not shards of one scan: they differ in "
                f"{', '.join(changed) or 'their files, sample or split size'}. To compare corpora, use `report`."
            )
    with open_run(Store.at(output, storage_options), "scan") as target:
        assert target
        totals = Totals(outline)
        return _finish(
            totals, gather(outline, folders, target, totals.add, max_rejected), target, max_groups, None
        )


def load_scan(run: PathLike, *, storage_options: Mapping[str, Any] | None = None) -> ScanResult:
    """The result saved in a scan's folder."""
    folder = RunFolder(Store.at(run, storage_options)).of("scan")
    summary = folder.summary()
    by = {key: folder.table(breakdown.file_name(key)) for key in summary["by"]}
    return ScanResult(
        summary, folder.table(PAIRS), by, folder.table(REJECTED) if summary["rejected"] else pl.DataFrame()
    )


def _finish(
    totals: Totals, ledger: Ledger, folder: RunWriter | None, max_groups: int, shard: tuple[int, int] | None
) -> ScanResult:
    groups = {key: breakdown.finish(sums, max_groups) for key, sums in totals.groups.items()}
    summary = {
        **ledger.summary,
        "words": totals.total("words"),
        **totals.tokens(),
        **totals.labels(),
        **totals.skew(),
        "by": {
            key: {
                "values": found.values,
                "listed": min(found.values, max_groups),
                "other_documents": found.table.filter(pl.col("value") == breakdown.OTHER)["documents"].sum(),
                "exact": not totals.total(f"cuts.{key}"),
            }
            for key, found in groups.items()
        },
        "shard": shard and f"{shard[0]}/{shard[1]}",
        "signature": _signature(totals),
    }
    summary["sampled"] = totals.is_sampled
    summary["sample"] = _sample(totals, summary) if totals.is_sampled else None
    marks = {"sampled": pl.lit(True)} if totals.is_sampled else {}
    pairs = totals.pairs().with_columns(**marks)
    by = {key: found.table.with_columns(**marks) for key, found in groups.items()}
    if folder:
        for name, table in {PAIRS: pairs, **{breakdown.file_name(key): by[key] for key in by}}.items():
            folder.write_table(name, table)
        folder.finish(summary, ledger)
    return ScanResult(summary, pairs, by, ledger.rejected)


def _signature(totals: Totals) -> str:
    outline = totals.outline
    scorer = outline.settings["labellers"].get("score")
    parts = {
        "version": outline.settings["version"],
        "lexicon": totals.lexicon.signature,
        "tokenizer": ",".join(
            f"{name}:{saved['digest']}" for name, saved in outline.settings["tokenizers"].items()
        )
        or "none",
        "reference": scorer["signature"].partition("reference:")[2] if scorer else "none",
        "sample": f"{outline.sample:g}" if outline.sample else "all",
        "seed": outline.seed,
    }
    if cohorts := outline.settings["labellers"].get("cohorts"):
        parts["cohorts"] = cohorts["signature"].partition(":")[2]
    return "|".join(f"{name}:{value}" for name, value in parts.items())


def _sample(totals: Totals, summary: Mapping[str, Any]) -> dict[str, Any]:
    """Every count in the summary is of the sample. These scale some of them to the corpus, by bytes."""
    scale = totals.outline.corpus_bytes / summary["bytes"] if summary["bytes"] else 0
    return {
        "fraction": totals.outline.sample,
        "seed": totals.outline.seed,
        "units": len(totals.outline.steps),
        "corpus_units": totals.outline.corpus_units,
        "corpus_bytes": totals.outline.corpus_bytes,
        "estimated": {
            **{name: round(summary[name] * scale) for name in ("documents", "words")},
            "tokens": {name: round(count * scale) for name, count in summary["tokens"].items()},
        },
    }


def _refuse_absent_keys(result: ScanResult, ledger: Ledger) -> None:
    """A mistyped field would give one group of nulls. Only the whole corpus can show that no record has it."""
    for key, table in result.by.items():
        if len(table) and table["value"].is_null().all():
            what, fix = ("a URL", "Pass --url-field") if key in DERIVED else (f'a field "{key}"', "Pass --by")
            raise InputError(
                f"No document has {what}. Records have: {', '.join(ledger.field_names)}. {fix} with one."
            )
