"""The default identifier beside fastText, in accuracy and speed: python benchmarks/identify.py"""

import gzip
import re
import time
from functools import partial

import dialect_data
import polars as pl
from harness import SCRATCH, best, data_folder, table, timed

FOLDER = SCRATCH / "identify"


def _plain(texts: pl.Series) -> list[str]:
    return texts.str.to_lowercase().str.replace_all(r"[^\p{L}\p{M}]+", " ").to_list()


def train(name: str, texts: pl.DataFrame, standard: str | None = None) -> list[float]:
    """Both models, on the same text in lower case without punctuation. Returns the seconds that each took."""
    import fasttext

    import audit

    (FOLDER / name / "model.bin").unlink(missing_ok=True)
    start = time.perf_counter()
    audit.identify_train(texts, FOLDER / name, standard=standard)
    ours, texts = time.perf_counter() - start, texts.sample(fraction=1, shuffle=True, seed=0)
    lines = (
        f"__label__{label} {text}\n"
        for label, text in zip(texts["label"], _plain(texts["text"]), strict=True)
    )
    (FOLDER / "train.txt").write_text("".join(lines), encoding="utf-8")
    start = time.perf_counter()
    settings = {"dim": 16, "minn": 2, "maxn": 5, "epoch": 25, "lr": 0.5, "thread": 1, "verbose": 0}
    fasttext.train_supervised(str(FOLDER / "train.txt"), **settings).save_model(
        str(FOLDER / f"{name}.fasttext")
    )
    return [ours, time.perf_counter() - start]


def ours(name: str, path: str):
    import audit

    texts = pl.read_parquet(path)
    return lambda: audit.identify_predict(FOLDER / name, texts, workers=1).scores["label"][:5000].to_list()


def peer(name: str, path: str):
    """Loading the model and preparing the text are not timed."""
    import fasttext

    model, texts = (
        fasttext.load_model(str(FOLDER / f"{name}.fasttext")),
        _plain(pl.read_parquet(path)["text"]),
    )
    return lambda: [label.removeprefix("__label__") for (label,) in model.predict(texts)[0][:5000]]


def _saved(texts: pl.DataFrame) -> str:
    texts.select("text").write_parquet(FOLDER / "texts.parquet")
    return str(FOLDER / "texts.parquet")


def accuracy() -> None:
    german, (arabic, held_out), xsid = dialect_data.german(), dialect_data.arabic(), dialect_data.xsid("test")
    train("german", german)
    fifth = pl.col("text").hash(0) % 5 == 0
    train("german-part", german.filter(~fifth))
    train("arabic", arabic)
    table(["Training on German, s", "fastText"], [train("standard", german, "de")])
    train("standard-part", german.filter(~fifth), "de")
    rows = []
    for title, name, test, standard in [
        ("xSID, --standard de", "standard", xsid, "de"),
        ("xSID", "german", xsid, "de"),
        ("A fifth of the training sources, --standard de", "standard-part", german.filter(fifth), "de"),
        ("A fifth of the training sources", "german-part", german.filter(fifth), "de"),
        ("FLORES Arabic", "arabic", held_out, "arb"),
    ]:
        for job in (ours, peer):
            found = test.with_columns(found=pl.Series(job(name, _saved(test))()))
            plain, dialect = found.filter(label=standard), found.filter(pl.col("label") != standard)
            shares = [
                (plain["found"] == standard).mean(),
                (~dialect["found"].is_in([standard, "unclear"])).mean(),
            ]
            exact = "" if test is xsid else 100 * (found["found"] == found["label"]).mean()
            rows.append([title, job.__name__, *(100 * share for share in shares), exact])
            if test is xsid:
                print(
                    title,
                    job.__name__,
                    dict(found.group_by("label").agg((pl.col("found") != "de").mean()).rows()),
                )
    table(["Test", "Model", "Standard", "Dialect", "Exact label"], rows)


def speed() -> None:
    """On text that neither model was trained on."""

    def lines(pattern: str) -> list[str]:
        return [
            line
            for path in sorted(data_folder().glob(pattern))
            for line in gzip.decompress(path.read_bytes()).decode().split("\n")
        ]

    swiss = lines("mt/ntrex-gsw/system-outputs/*/*.gz") + lines("mt/tatoeba/deu-eng/*.deu.gz")
    inputs = {
        "German sentences": ("standard", swiss * 4),
        "German documents": (
            "standard",
            [" ".join(swiss[at : at + 30]) for at in range(0, len(swiss), 30)] * 4,
        ),
        "Arabic sentences": ("arabic", dialect_data.arabic()[1]["text"].to_list() * 50),
    }
    rows = []
    for title, (name, texts) in inputs.items():
        frame = pl.DataFrame({"text": [re.sub(r"\s", " ", text) for text in texts if text.strip()]})
        arguments, megabytes = [name, _saved(frame)], frame["text"].str.len_bytes().sum() / 1e6
        found = best(
            3, ours=partial(timed, warm_ours, [], arguments), peer=partial(timed, peer, [], arguments)
        )
        rates = [megabytes / timing.seconds for timing in found.values()]
        rows.append([title, megabytes, *rates, rates[0] / rates[1]])
    table(["Input", "MB", "identify predict, MB/s", "fastText", "Ratio"], rows)


def warm_ours(name: str, path: str):
    import audit

    audit.identify_predict(FOLDER / name, ["Ein Satz zum Aufwärmen"])
    return ours(name, path)


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    accuracy()
    speed()
