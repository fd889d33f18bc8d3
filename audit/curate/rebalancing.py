"""`rebalance`: thin a corpus until one variety has a given share of its labelled text."""

import contextlib
import math
import shutil
from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np

from audit.corpus.store import Store
from audit.curate import cutoffs
from audit.curate.copying import Curated, output_store, write_selection
from audit.curate.cutoffs import BUCKETS
from audit.curate.labellers import (
    CurateOptions,
    LabelOptions,
    SavedLabeller,
    UrlLabeller,
    choose_labels,
    code_of,
)
from audit.curate.weighing import UNCLEAR, Draw, WeighMeasure, Weights, weigh
from audit.engine.cluster import connected
from audit.engine.folder import RunWriter, open_run
from audit.engine.options import PathLike, fields_for, open_corpus
from audit.engine.side_files import score_names
from audit.errors import InputError
from audit.tokenizer.loading import load_tokenizer

MAX_REPEATS = 100
FIRST_PASS = "first-pass"


def _plan(
    weights: Weights, name: str, share: float, budget: float, unclear: float, max_repeats: int
) -> list[dict[str, Any]]:
    """Each stratum's cut-offs, and the weights before and after. A budget is shared out by what each could keep."""
    thinned = {}
    for stratum, cells in weights.items():
        kept = cutoffs.kept_by_cutoff(cells[UNCLEAR])
        cut = (
            round(unclear * BUCKETS) if unclear in (0, 1) else int(np.abs(kept - unclear * kept[-1]).argmin())
        )
        thinned[stratum] = cut, int(kept[cut])
    if (room := budget - sum(kept for _, kept in thinned.values())) <= 0:
        raise InputError(
            f"Unclear documents alone come to {budget - room:,.0f}, over the budget. Thin them with --unclear."
        )
    free = {
        stratum: cutoffs.solve(cells[0], cells[1], share, math.inf, max_repeats)
        for stratum, cells in weights.items()
    }
    most = sum(sum(solution.kept) for solution in free.values())
    if not most:
        raise InputError("No document has a label, so there is no share to reach.")
    plan = []
    for stratum, cells in weights.items():
        found = free[stratum]
        if most > room and found.reached:
            found = cutoffs.solve(cells[0], cells[1], share, room * sum(found.kept) / most, max_repeats)
        if not found.reached and cells[:UNCLEAR].any():
            where = "" if len(weights) == 1 else f' in "{stratum}"'
            nearest = (
                "The budget is too small." if found.share is None else f"The nearest is {found.share:.3f}."
            )
            raise InputError(f"A {name} share of {share:g} is out of reach{where}. {nearest}")
        before, after = cells.sum(axis=1).tolist(), [*found.kept, thinned[stratum][1]]
        rates = [kept / had if had else None for kept, had in zip(after, before, strict=True)]
        plan.append(
            {
                "value": stratum,
                "before": before,
                "after": after,
                "keep_rates": rates,
                "cuts": [*found.cutoffs, thinned[stratum][0]],
            }
        )
    return plan


def _shares(plan: list[dict[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for stage in ("before", "after"):
        others, target, unclear = np.sum([stratum[stage] for stratum in plan], axis=0).tolist()
        found |= {f"share_{stage}": target / (others + target), f"size_{stage}": others + target + unclear}
    return found


@contextlib.contextmanager
def _undone_if_refused(store: Store | None) -> Iterator[RunWriter | None]:
    """A new folder holds only the first pass's progress until the target is known to be in reach."""
    is_new = store is not None and not store.top_names()
    existed, folder = bool(store and store.local and store.local.exists()), None
    try:
        with open_run(store, "rebalance", exclusive=True) as folder:
            yield folder
    except InputError:
        if store and folder and is_new:
            store.remove(*store.names())
            if store.local:
                shutil.rmtree(store.local / FIRST_PASS if existed else store.local, ignore_errors=True)
        raise


def rebalance(
    sources: Any,
    output: PathLike | None = None,
    *,
    bre_share: float,
    label: str = "BrE",
    by: str = "words",
    tokenizer: str | None = None,
    budget: int | None = None,
    unclear: float | str = "keep",
    max_repeats: int = 1,
    within: str | None = None,
    seed: int = 0,
    keep_list: bool = False,
    dry_run: bool = False,
    **options: Unpack[CurateOptions],
) -> Curated:
    """Keep as much as possible while `label` has `bre_share` of the labelled words, documents or tokens.

    `budget` bounds the whole output, in the same unit. `unclear` is keep, drop or a fraction to keep.
    `max_repeats` allows that many copies of each document on the side that is short.
    """
    rate = _validated(bre_share, by, tokenizer, budget, unclear, max_repeats)
    if output is None and not dry_run:
        raise InputError("Pass -o DIR, or --dry-run.")
    corpus = open_corpus(sources, options, output, LabelOptions)
    if corpus.read_once:
        raise InputError("Rebalancing reads its input twice. Save the stream to a file.")
    store = None if output is None or dry_run else output_store(output, sources, corpus, options)
    with connected(options.get("ray")), _undone_if_refused(store) as folder:
        labels = choose_labels(corpus, options)
        names = labels.labeller.labels
        draw = Draw(code_of(label, names[:-1]), len(names) - 1, within, seed)
        fields = fields_for(options, [*labels.extra, *draw.extra[1:]])
        first, counter = store and store.child(FIRST_PASS), load_tokenizer(tokenizer) if tokenizer else None
        kept = None if isinstance(labels.labeller, SavedLabeller | UrlLabeller) else first
        measure = WeighMeasure(fields, labels.labeller, draw, by, counter, kept, score_names(labels.units))
        weights, ledger, labels = weigh(corpus, labels, measure, first, options)
        if ledger.summary["failed_units"]:  # cut-offs from part of a corpus would miss the target
            return Curated({**ledger.summary, "plan": None})
        strata = _plan(weights, names[draw.target], bre_share, budget or math.inf, rate, max_repeats)
        about = {"label": names[draw.target], "target": bre_share, "by": by, "within": within, "seed": seed}
        plan = {"plan": {**about, **_shares(strata), "strata": strata}}
        if folder is None:
            return Curated({**ledger.summary, "dry_run": True, **plan})
        chosen = about | {
            "tokenizer": tokenizer,
            "budget": budget,
            "unclear": rate,
            "max_repeats": max_repeats,
        }
        signature = "|".join(f"{name}:{value}" for name, value in chosen.items() if value is not None)
        selector = Draw(
            draw.target, draw.unclear, within, seed, signature, {row["value"]: row["cuts"] for row in strata}
        )
        return write_selection(corpus, labels, selector, folder, options, keep_list=keep_list, about=plan)


def _validated(
    share: float, by: str, tokenizer: str | None, budget: int | None, unclear: float | str, max_repeats: int
) -> float:
    """The share of unclear documents to keep."""
    try:
        rate = float({"keep": 1, "drop": 0}.get(str(unclear).lower(), unclear))
    except ValueError:
        rate = math.nan
    problems = {
        f"--bre-share is {share:g}. It lies from 0 to 1, such as 0.5.": not 0 <= share <= 1,
        "--by is words, documents or tokens.": by not in ("words", "documents", "tokens"),
        "--by tokens and --tokenizer go together.": (by == "tokens") != bool(tokenizer),
        "--budget must be above 0.": budget is not None and budget <= 0,
        "--unclear is keep, drop, or a fraction from 0 to 1.": not 0 <= rate <= 1,
        f"--max-repeats lies from 1 to {MAX_REPEATS}.": not 1 <= max_repeats <= MAX_REPEATS,
    }
    if found := [message for message, applies in problems.items() if applies]:
        raise InputError(found[0])
    return rate
