"""`filter`: keep the documents that meet every condition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import polars as pl
import pyarrow as pa

from audit.corpus.batch import URL, Batch
from audit.corpus.domains import hosts, key_values
from audit.curate.copying import Curated, output_store, write_selection
from audit.curate.labellers import CurateOptions, LabelOptions, choose_labels, code_of
from audit.engine.cluster import connected
from audit.engine.folder import open_run
from audit.engine.labels import Labelled
from audit.engine.options import PathLike, as_list, open_corpus
from audit.errors import InputError
from audit.simd import Flags, Ints


@dataclass(frozen=True)
class _Conditions:
    labels: Sequence[str]
    keep: Sequence[int]
    min_probability: float | None
    mixed: str
    domains: Sequence[str]
    not_domains: Sequence[str]

    @property
    def settings(self) -> Mapping[str, Any]:
        named = vars(self) | {"labels": None, "keep": [self.labels[code] for code in self.keep]}
        parts = (
            f"{name}:{','.join(value) if isinstance(value, list) else value}"
            for name, value in named.items()
            if value
        )
        return {"signature": "|".join(parts)}

    @property
    def extra(self) -> tuple[str, ...]:
        return (URL,) if self.domains or self.not_domains else ()

    def copies(self, batch: Batch, labelled: Labelled) -> Ints:
        chosen = np.isin(labelled.codes, self.keep)
        if self.min_probability:
            chosen &= (_probability(labelled) >= self.min_probability) | (
                labelled.codes == len(self.labels) - 1
            )
        if self.mixed != "keep":
            if "mixed" not in labelled.columns:
                raise InputError("These labels say nothing about mixed spelling.")
            chosen &= labelled.columns["mixed"] == (self.mixed == "only")
        if self.extra:
            if (
                batch.is_document.any()
                and batch.first_row == 0
                and batch.columns[URL].null_count == len(batch)
            ):
                raise InputError(
                    f"{batch.unit and batch.unit.name} has no URLs to filter by. Pass --url-field."
                )
            names = key_values(batch, "host")
            chosen &= (_under(names, self.domains) if self.domains else True) & ~_under(
                names, self.not_domains
            )
        return chosen.astype(np.int64)


def _probability(labelled: Labelled) -> Any:
    """Of each document's own label."""
    columns = labelled.columns
    if "confidence" in columns:
        return columns["confidence"]
    if "p_ame" not in columns:
        raise InputError("These labels have no probability.")
    american = np.where(np.isnan(columns["p_ame"]), columns["dialign"], columns["p_ame"])
    return np.maximum(american, 1 - american)


def _under(names: pl.Series, domains: Sequence[str]) -> Flags:
    found, listed = np.zeros(len(names), np.bool_), pl.Series(domains, dtype=pl.String).implode()
    for labels in {domain.count(".") + 1 for domain in domains}:
        found |= (
            names.str.split(".").list.tail(labels).list.join(".").is_in(listed).fill_null(False).to_numpy()
        )
    return found


def _domains(given: str | Sequence[str]) -> list[str]:
    """uk, .uk, *.uk and https://bbc.co.uk/ all name a domain."""
    found = hosts(pa.array([name.strip().lstrip("*.") for name in as_list(given)], pa.large_string()))
    if found.null_count():
        raise InputError(
            f'"{as_list(given)[found.is_null().arg_max() or 0]}" is not a domain, such as uk or bbc.co.uk.'
        )
    return sorted(found)


def filter(
    sources: Any,
    output: PathLike,
    *,
    keep: str | Sequence[str] = (),
    min_probability: float | None = None,
    mixed: str = "keep",
    domains: str | Sequence[str] = (),
    not_domains: str | Sequence[str] = (),
    rest: bool = False,
    **options: Unpack[CurateOptions],
) -> Curated:
    """Copy the documents that have one of the labels in `keep` and meet the other conditions to output/data.

    `mixed` is keep, drop or only. With `rest`, the other documents go to output/rest.
    """
    wanted = [label for given in as_list(keep) for label in given.split(",")]
    if mixed not in ("keep", "drop", "only") or not 0 <= (min_probability or 0) <= 1:
        raise InputError("--mixed is keep, drop or only, and --min-probability lies from 0 to 1.")
    if not (wanted or min_probability or mixed != "keep" or domains or not_domains):
        raise InputError("Say what to keep, such as --keep BrE.")
    corpus = open_corpus(sources, options, output, LabelOptions)
    store = output_store(output, sources, corpus, options)
    with connected(options.get("ray")):
        labels = choose_labels(corpus, options)
        names = labels.labeller.labels
        codes = sorted({code_of(label, names) for label in wanted}) or list(
            range(len(names) - bool(min_probability))
        )
        conditions = _Conditions(
            names, codes, min_probability, mixed, _domains(domains), _domains(not_domains)
        )
        with open_run(store, "filter", exclusive=True) as folder:
            assert folder
            return write_selection(corpus, labels, conditions, folder, options, rest=rest)
