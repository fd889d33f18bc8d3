"""The gap's bootstrap beside sacrebleu's, and `similarity`: python benchmarks/gaps.py [speed]

With `results FOLDER`, the runs on real models and data that docs/gaps.md reports.
"""

import sys
from functools import partial
from pathlib import Path

from harness import best, data_folder, process_seconds, table, timed

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.gaps import tables


def _bern(systems: int) -> tuple[Path, list[Path]]:
    folder = data_folder() / "mt/ntrex-gsw"
    return folder / "references/en-gsw_be.refA.txt.gz", sorted(folder.glob("system-outputs/en-gsw_be/*"))[
        :systems
    ]


def ours(systems: int) -> int:
    """Each system stands as a variety, so that it is tested against the first, as sacrebleu does it."""
    import audit

    reference, outputs = _bern(systems)
    found = audit.gap(
        task="mt",
        references=reference,
        hypotheses={path.name: path for path in outputs},
        standard=outputs[0].name,
    )
    return int(found.table["paired"].sum())


def sacrebleu_paired(systems: int) -> None:
    from sacrebleu import BLEU, CHRF
    from sacrebleu.significance import PairedTest

    reference, outputs = _bern(systems)
    references = [tables.lines(reference)]
    metrics = {"bleu": BLEU(references=references), "chrf": CHRF(word_order=2, references=references)}
    PairedTest([(path.name, tables.lines(path)) for path in outputs], metrics, None, "bs", 1000)()


def speed() -> None:
    found = best(2, **{job.__name__: partial(timed, job, [2], [10]) for job in (ours, sacrebleu_paired)})
    seconds = [timing.seconds for timing in found.values()]
    table(["gap, s", "sacrebleu", "Ratio"], [[*seconds, seconds[1] / seconds[0]]])
    corpora = [data_folder() / f"english/{name}.jsonl.gz" for name in ("us_news", "uk_speeches")]
    table(
        ["similarity, s"],
        [[process_seconds([sys.executable, "-m", "audit", "similarity", *corpora], 2).seconds]],
    )


def results(folder: Path) -> None:
    import audit
    from audit.reporting import gap_sections, terminal

    data, t5 = data_folder(), {"task": "mt", "prompt": "translate English to German: {source}"}
    arabic = sorted((data / "mt/flores200").glob("a*"), key=lambda path: not path.name.startswith("arb"))
    terminal.show(
        gap_sections.similarity_blocks(
            audit.similarity(arabic[0], arabic[1:], folder / "arabic", format="text").summary
        )
    )
    terminal.show(
        gap_sections.vowel_blocks(audit.vowels(data / "speech/nsp_vows.csv", folder / "nsp").summary)
    )
    for found in (
        audit.gap(tables.ivie(data), folder / "ivie", task="asr", standard="Cambridge"),
        audit.gap(
            tables.timit(data, folder)[0],
            folder / "whisper",
            task="asr",
            models="openai/whisper-tiny",
            language="en",
        ),
        audit.gap(
            tables.ntrex(data, 300),
            folder / "ntrex",
            models="google-t5/t5-small",
            standard="standard",
            embeddings=True,
            **t5,
        ),
    ):
        terminal.show(gap_sections.gap_blocks(found.summary))
    train, test = tables.tatoeba(data, 100)
    grid = {
        "sizes": [64, 256, 1024],
        "mixes": "nds",
        "subsets": 2,
        "seeds": 2,
        "epochs": 1,
        "learning_rate": 1e-3,
    }
    found = audit.curve(
        train, folder / "curve", test=test, model="google-t5/t5-small", standard="deu", **grid, **t5
    )
    terminal.show(gap_sections.curve_blocks(found.summary))
    audit.report(
        [folder / name for name in ("ivie", "whisper", "ntrex", "arabic", "nsp", "curve")],
        folder / "report.html",
    )


if __name__ == "__main__":
    results(Path(sys.argv[2])) if sys.argv[1:2] == ["results"] else speed()
