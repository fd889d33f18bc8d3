"""The public speech and translation data as gap tables."""

import csv
import gzip
import io
import re
import tarfile

import polars as pl

IVIE = {
    "b": "Belfast",
    "c": "Cambridge",
    "car": "Cardiff",
    "d": "Dublin",
    "j": "London",
    "l": "Leeds",
    "liv": "Liverpool",
    "n": "Newcastle",
    "p": "Bradford",
}


def lines(path):
    return (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8").read().splitlines()


def ivie(data):
    """A row for each system and speaker, with its published WER."""
    rows = []
    with tarfile.open(data / "speech/ivie-asr-outputs.tar.gz") as archive:
        files = {
            member.name: archive.extractfile(member).read().decode() for member in archive if member.isfile()
        }
    for system in ("amazon", "google"):
        for speaker, wer, *_ in list(
            csv.reader(io.StringIO(files[f"IViE/error_analysis/wer_summary_{system}.csv"]))
        )[1:]:
            texts = (
                re.sub(r"\(.*?\)", "", files[f"IViE/sclite_output/{system}/{speaker}_{kind}.trn"])
                for kind in ("ref", "hyp")
            )
            rows.append((system, IVIE[speaker.split("-")[0]], speaker, *texts, float(wer)))
    return pl.DataFrame(
        rows, ["system", "variety", "speaker", "reference", "hypothesis", "published"], orient="row"
    )


def timit(data, folder):
    """Unpack the recordings, and give a table of them and one of their vowels."""
    with tarfile.open(data / "speech/timit-sample.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    sentences, vowels = [], []
    for audio in sorted(folder.glob("timit/*/*.wav")):
        variety, speaker = audio.parent.name.split("-")
        row = {
            "variety": variety,
            "speaker": speaker,
            "sex": speaker[0],
            "audio": str(audio.relative_to(folder)),
        }
        sentences.append(row | {"reference": audio.with_suffix(".txt").read_text().split(maxsplit=2)[2]})
        for start, end, phone in map(str.split, lines(audio.with_suffix(".phn"))):
            if phone in ("iy", "ih", "eh", "ae", "aa", "ao"):
                vowels.append(row | {"vowel": phone, "start": int(start) / 16000, "end": int(end) / 16000})
    for name, rows in (("sentences.csv", sentences), ("vowels.csv", vowels)):
        pl.DataFrame(rows).write_csv(folder / name)
    return folder / "sentences.csv", folder / "vowels.csv"


def ntrex(data, count):
    """English news, with its German, Bern and Zurich translations."""
    files = {
        "standard": "ntrex/newstest2019-ref.deu",
        "Bern": "ntrex-gsw/references/en-gsw_be.refA",
        "Zurich": "ntrex-gsw/references/en-gsw_zh.refA",
    }
    source = lines(data / "mt/ntrex/newstest2019-src.eng.txt.gz")[:count]
    return pl.concat(
        pl.DataFrame(
            {"variety": variety, "source": source, "reference": lines(data / f"mt/{name}.txt.gz")[:count]}
        )
        for variety, name in files.items()
    )


def tatoeba(data, count):
    """English to Low German to train on, and `count` other sentences each of Low and standard German to test on."""
    parts = []
    for variety, folder, ending in (("nds", "eng-nds", ""), ("deu", "deu-eng", ".gz")):
        source, reference = (
            lines(data / f"mt/tatoeba/{folder}/tatoeba-test-v2021-08-07.{side}{ending}")
            for side in ("eng", variety)
        )
        frame = pl.DataFrame({"variety": variety, "source": source, "reference": reference})
        parts.append(frame.sample(fraction=1, shuffle=True, seed=0))
    return pl.concat(part.slice(count, 2000) for part in parts), pl.concat(part.head(count) for part in parts)
