"""The labelled text and annotated utterances of the debiasing benchmarks, from the public data.

python benchmarks/dialect_data.py FOLDER writes what jobs/debias.toml reads.
"""

import csv
import gzip
import random
import re
import sys
import zipfile
from pathlib import Path

import polars as pl
from harness import data_folder

TESTED = ["de", "gsw", "de-st"]
ARABIC = ["arb", "acm", "acq", "aeb", "ajp", "apc", "ars", "ary", "arz"]


def blocks(variety: str, split: str) -> list[str]:
    text = (data_folder() / f"nlu/xsid-0.7/{variety}.{split}.conll").read_text(encoding="utf-8")
    return text.strip().split("\n\n")


def field(block: str, name: str) -> str:
    return re.search(rf"(?m)^# {name} ?[=:] ?(.*)", block)[1]


def _letters(text: str) -> str:
    return "".join(filter(str.isalpha, text.lower()))


def xsid(split: str, varieties: list[str] = TESTED) -> pl.DataFrame:
    return pl.DataFrame(
        {"text": field(block, "text"), "label": name} for name in varieties for block in blocks(name, split)
    )


def german() -> pl.DataFrame:
    """SwissDial, MASSIVE and Wikipedia sentences, less any that also stands in xSID."""
    rows = []
    with zipfile.ZipFile(data_folder() / "nlu/swissdial-massive.zip") as archive:
        for name in archive.namelist():
            if re.fullmatch(r"data/\w+/(swissdial|massive)\w+\.tsv", name):
                label = "gsw" if "_dial" in name else "bar" if "deba" in name else "de"
                lines = archive.read(name, b"MaiNLP").decode().splitlines()[1:]
                rows += [(line.split("\t")[1], label) for line in lines]
    for name, label in (("als", "gsw"), ("bar", "bar")):
        with gzip.open(
            data_folder() / f"nlu/wiki-bitext/{name}.ann_1.csv.gz", "rt", encoding="utf-8"
        ) as file:
            for dialect, standard, *_ in list(csv.reader(file))[1:]:
                rows += [(dialect, label), (standard, "de")]
    varieties = [*TESTED, "de-ba", "de-muc"]
    taken = {_letters(text) for split in ("valid", "test") for text in xsid(split, varieties)["text"]}
    return pl.DataFrame(
        [row for row in rows if _letters(row[0]) not in taken], ["text", "label"], orient="row"
    )


def arabic() -> tuple[pl.DataFrame, pl.DataFrame]:
    """FLORES's first 800 sentences in every variety to train on, and its last 212 to test on."""
    files = {name: data_folder() / f"mt/flores200/{name}_Arab.devtest.gz" for name in ARABIC}
    frame = pl.DataFrame(
        {"text": line.strip(), "label": name, "sentence": number}
        for name, file in files.items()
        for number, line in enumerate(gzip.decompress(file.read_bytes()).decode().strip().split("\n"))
    )
    return frame.filter(pl.col("sentence") < 800), frame.filter(pl.col("sentence") >= 800)


def write_experiment(folder: Path, seed: int = 0) -> None:
    """xSID's valid sentences, less those also in its test set: a quarter to develop on, the rest to train on.

    Every training sentence comes in standard German, and a quarter of them also in one of the two dialects.
    """
    folder.mkdir(parents=True, exist_ok=True)
    german().write_ndjson(folder / "labelled.jsonl")
    valid = {name: blocks(name, "valid") for name in TESTED}
    tested = {
        _letters(field(b, key))
        for name in TESTED
        for b in blocks(name, "test")
        for key in ("text", "text-en")
    }
    rows = [
        row
        for row in range(len(valid["de"]))
        if not any(
            _letters(field(valid[name][row], key)) in tested for name in TESTED for key in ("text", "text-en")
        )
    ]
    random.Random(seed).shuffle(rows)
    develop, train = rows[: len(rows) // 4], rows[len(rows) // 4 :]
    files = {f"{name}.dev": [valid[name][row] for row in develop] for name in TESTED}
    files |= {f"{name}.test": blocks(name, "test") for name in TESTED}
    files["train"] = [
        valid[name][row]
        for name, some in zip(TESTED, (train, train[::8], train[1::8]), strict=True)
        for row in some
    ]
    for name, found in files.items():
        (folder / f"{name}.conll").write_text("\n\n".join(found) + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_experiment(Path(sys.argv[1]))
