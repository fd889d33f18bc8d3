"""`report`: saved runs as one HTML page or Markdown file."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from audit.corpus.store import Store
from audit.engine.folder import RunFolder
from audit.engine.options import PathLike, as_list
from audit.errors import InputError
from audit.reporting import (
    charts,
    curate_sections,
    debias_sections,
    gap_sections,
    generation_sections,
    model_sections,
    normalizer_sections,
    scan_sections,
    score_sections,
    tokenizer_sections,
)
from audit.reporting.blocks import Block, Charts, Heading, Share, Table, Text, cell_text
from audit.reporting.wording import printable
from audit.skew.scanning import load_scan

TITLE = "Dialect audit"

# Scans are compared with one another. Each other kind of run gets a section of its own.
_SECTIONS: dict[str, tuple[str, Callable[[Mapping[str, Any]], Iterable[Block]]]] = {
    "fertility": ("Tokenizers", tokenizer_sections.fertility_blocks),
    "score": ("Scores", score_sections.corpus_blocks),
    "filter": ("Filtering", curate_sections.selection_blocks),
    "rebalance": ("Rebalancing", curate_sections.selection_blocks),
    "generate": ("Generation", generation_sections.study_blocks),
    "gap": ("Dialect gap", gap_sections.gap_blocks),
    "similarity": ("Lexical similarity", gap_sections.similarity_blocks),
    "vowels": ("Vowels", gap_sections.vowel_blocks),
    "curve": ("Learning curve", gap_sections.curve_blocks),
    "extend": ("Vocabulary extension", tokenizer_sections.extension_blocks),
    "reference build": ("Reference", score_sections.build_blocks),
    "identify train": ("Dialect identifier", debias_sections.identifier_blocks),
    "identify predict": ("Cohorts", score_sections.corpus_blocks),
    "augment": ("Augmentation", debias_sections.augment_blocks),
    "nlu train": ("Intent and slot model", model_sections.training_blocks),
    "nlu evaluate": ("Semantic error rate", debias_sections.semer_blocks),
    "normalize train": ("Normalizer", normalizer_sections.training_blocks),
    "normalize apply": ("Normalized corpus", normalizer_sections.applied_blocks),
    "normalize evaluate": ("Normalization", normalizer_sections.evaluation_blocks),
    "normalize pivot": ("Pivot translation", normalizer_sections.pivot_blocks),
}


@dataclass(frozen=True)
class Report:
    summary: dict[str, Any]
    text: str


def report(
    runs: PathLike | Sequence[PathLike], output: PathLike, *, storage_options: Mapping[str, Any] | None = None
) -> Report:
    """Write a report on run folders to a .html or .md file."""
    render = {".html": _html, ".htm": _html, ".md": _markdown}.get(Path(output).suffix.lower())
    if render is None:
        raise InputError(f"-o must name a file that ends in .html or .md, not {Path(output).name}.")
    folders = _named([RunFolder(Store.at(run, storage_options)) for run in as_list(runs)])
    text = render(list(_blocks(folders)))
    written = Store.put(output, text.encode(), storage_options)
    return Report({"complete": True, "output": written, "runs": list(folders)}, text)


def _named(folders: list[RunFolder]) -> dict[str, RunFolder]:
    """Each run under the shortest end of its path that tells them apart."""
    if not folders:
        raise InputError("Name at least one run folder.")
    paths = {str(folder.store): folder for folder in folders}
    depth = 1
    while len(named := {"/".join(path.split("/")[-depth:]): folder for path, folder in paths.items()}) < len(
        paths
    ):
        depth += 1
    return named


def _blocks(folders: Mapping[str, RunFolder]) -> Iterator[Block]:
    scans = {
        name: load_scan(folder.store.location, storage_options=folder.store.options)
        for name, folder in folders.items()
        if folder.command == "scan"
    }
    summaries = {name: folder.summary() for name, folder in folders.items()}
    if scans:
        yield from scan_sections.findings(scans)
        yield from scan_sections.corpus_blocks(scans)
    for name, folder in folders.items():
        if name not in scans:
            if folder.command not in _SECTIONS:
                raise InputError(
                    f"{folder.store} holds the results of `{folder.command}`, which have no report."
                )
            title, section = _SECTIONS[folder.command]
            yield Heading(f"{title}: {name}")
            yield from section(summaries[name])
    if scans:
        yield Heading("Ledger and signature")
    for name in scans:
        yield from scan_sections.ledger_blocks(name, summaries[name])
        yield Text(summaries[name]["signature"], "code")


def _shade(cell: Any) -> str:
    """Blue toward American and orange toward British, light enough for dark text."""
    if not isinstance(cell, Share) or cell.value is None:
        return ""
    return (
        f"{charts.AMERICAN if cell.value > 0.5 else charts.BRITISH}{round(abs(cell.value - 0.5) * 230):02x}"
    )


def _html(blocks: list[Block]) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(str(value)),
    )
    environment.filters.update(
        cell=cell_text, shade=_shade, image=charts.as_image, kind=lambda b: type(b).__name__
    )
    return environment.get_template("page.html").render(title=TITLE, blocks=blocks)


def _escape(text: str) -> str:
    """Text that Markdown shows as it is: no markup, no HTML, and no link made of a host name."""
    text = re.sub(r"[\\`*_\[\]|~$#]", r"\\\g<0>", " ".join(printable(text).splitlines()))
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(
        r"\S*(?:://|www\.|@)\S*",
        lambda link: re.sub("[.:@]", r"<span></span>\g<0>", link[0]),
        text,
        flags=re.I,
    )


def _markdown(blocks: list[Block]) -> str:
    parts = [f"## {TITLE}"]
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        if isinstance(block, Heading) and not isinstance(following, Charts):
            parts.append(f"{'#' * (block.level + 1)} {_escape(block.text)}")
        elif isinstance(block, Text):
            parts.append(
                f"**{_escape(block.text)}**" if block.kind in ("finding", "warning") else _escape(block.text)
            )
        elif isinstance(block, Table):
            rule = [":--" if column < block.labels else "--:" for column in range(len(block.header))]
            header, *rows = (
                [_escape(cell_text(cell)) for cell in row] for row in (block.header, *block.rows)
            )
            parts.append("\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows)))
    return "\n\n".join(parts) + "\n"
