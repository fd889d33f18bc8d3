"""The other tools' ways of doing our jobs, written as their users would and no slower than needed."""

import re
import tempfile
from collections import Counter
from pathlib import Path

LEXICON = Path(__file__).parent.parent / "lexicons/english.tsv"


def forms() -> dict[str, int]:
    """Each form with its vote: 1 if American, -1 if British, 0 if ambiguous."""
    rows = [line.split("\t") for line in LEXICON.read_text(encoding="utf-8").splitlines()[1:]]
    return {row[side]: (row[4] == "false") * (1 - 2 * side) for row in rows for side in (0, 1)}


def word_finder():
    import ahocorasick

    automaton = ahocorasick.Automaton()
    for form in forms():
        automaton.add_word(form, form)
    automaton.make_automaton()

    def find(text: str) -> list[str]:
        text = f" {text.lower()} "
        return [
            form
            for end, form in automaton.iter(text)
            if not text[end + 1].isalpha() and not text[end - len(form)].isalpha()
        ]

    return find


def run_datatrove(folder: str, *steps) -> None:
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers import JsonlReader, ParquetReader

    reader = ParquetReader if any(Path(folder).glob("*.parquet")) else JsonlReader
    with tempfile.TemporaryDirectory() as logs:
        LocalPipelineExecutor([reader(folder), *steps], tasks=1, workers=1, logging_dir=logs).run()


def datatrove_scan(folder: str) -> int:
    find, counts = word_finder(), Counter()

    def count(documents, rank=0, world_size=1):
        for document in documents:
            counts.update(find(document.text))
            yield document

    run_datatrove(folder, count)
    return counts.total()


def arrow_read(folder: str) -> int:
    """Reading alone: isal and Arrow, with an explicit schema."""
    import pyarrow as pa
    import pyarrow.json as pj
    import pyarrow.parquet as pq
    from isal import igzip

    parse = pj.ParseOptions(pa.schema([("text", pa.string())]), unexpected_field_behavior="ignore")
    rows = 0
    for path in sorted(Path(folder).iterdir()):
        if path.suffix == ".parquet":
            rows += sum(
                map(len, pq.ParquetFile(path).iter_batches(1000, columns=["text"], use_threads=False))
            )
            continue
        with igzip.open(path) if path.suffix == ".gz" else pa.input_stream(path) as stream:
            rows += sum(map(len, pj.open_json(stream, pj.ReadOptions(False, 4 << 20), parse)))
    return rows


def hyperscan_counter():
    """The faster of Hyperscan's two ways: literals, with word boundaries left unchecked, or regular expressions."""
    import hyperscan

    databases = []
    for literal in (True, False):
        patterns = [form.encode() if literal else rb"\b%s\b" % re.escape(form).encode() for form in forms()]
        database = hyperscan.Database()
        database.compile(
            patterns, list(range(len(patterns))), flags=hyperscan.HS_FLAG_CASELESS, literal=literal
        )
        databases.append(database)
    return databases
