"""Token counting beside the libraries, on text without repeats: python benchmarks/tokens.py"""

import random
import string
import sys
from functools import partial
from pathlib import Path

from harness import best, corpus, real_rows, table, timed

FOUR = ["gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "google-bert/bert-base-uncased", "google-t5/t5-small"]
TOKENIZERS_1 = {"PYTHONPATH": str(Path(sys.prefix, "tokenizers-1"))}  # installed there by `make setup`


def ours(names: list[str]):
    from audit.corpus.batch import Fields
    from audit.corpus.memory import memory_file
    from audit.corpus.reader import read_unit
    from audit.corpus.units import split
    from audit.tokenizer.counting import TokenCounter
    from audit.tokenizer.loading import load_tokenizer

    units = split([memory_file([row["text"] for row in real_rows()])])
    batches = [batch for unit in units for batch in read_unit(unit, Fields())]
    tokenizers = {name: load_tokenizer(name) for name in names}
    TokenCounter({"warm": load_tokenizer(names[0])}).count(
        next(read_unit(split([memory_file(["a b"])])[0], Fields()))
    )
    counter = TokenCounter(tokenizers)
    return lambda: sum(int(counts.sum()) for batch in batches for counts in counter.count(batch).values())


def library(names: list[str]):
    """The library's fastest call, on strings that are already in Python."""
    import tiktoken

    from audit.tokenizer.loading import load_tokenizer

    texts = [row["text"] for row in real_rows() if row["text"].strip()]
    if names[0].endswith("_base"):
        encode = tiktoken.get_encoding(names[0]).encode_to_numpy
        return lambda: sum(len(encode(text, disallowed_special=())) for text in texts)
    encoders = [load_tokenizer(name).encode for name in names]
    steps = range(0, len(texts), 500)
    return lambda: sum(
        len(found) for at in steps for encode in encoders for found in encode(texts[at : at + 500])
    )


def novel(words: int) -> int:
    """Scan text whose every word is new."""
    import audit

    rng = random.Random(0)
    letters = bytes.maketrans(bytes(range(256)), (string.ascii_lowercase * 10)[:256].encode())
    texts = (rng.randbytes(9 * 20).translate(letters).decode() for _ in range(words // 20))
    spaced = (" ".join(text[at : at + 9] for at in range(0, len(text), 9)) for text in texts)
    return audit.scan(spaced, tokenizers="gpt2").summary["words"]


if __name__ == "__main__":
    _, megabytes = corpus("jsonl", 1)
    cases = [("tiktoken", [name], None) for name in ("cl100k_base", "o200k_base")]
    cases += [("tokenizers 1.x", names, TOKENIZERS_1) for names in [*([name] for name in FOUR), FOUR]]
    cases += [("tokenizers 0.2x", ["gpt2"], None)] * ("--quick" not in sys.argv)
    rows = []
    for version, names, env in cases:
        rounds = 3 if env and names in (FOUR[:1], FOUR[1:2]) else 1
        found = best(
            rounds, **{job.__name__: partial(timed, job, [], [names], env=env) for job in (ours, library)}
        )
        assert found["ours"].value == found["library"].value, "the totals differ"
        rates = [megabytes / timing.seconds for timing in found.values()]
        rows.append(
            [" + ".join(name.rpartition("/")[2] for name in names), version, *rates, rates[0] / rates[1]]
        )
    print(f"{megabytes:,.0f} MB of text, in MB/s on one core, from an empty cache")
    table(["Tokenizer", "Library", "Ours", "Library's", "Ratio"], rows)
    peaks = [timed(novel, [], [words], env=TOKENIZERS_1).peak_mb for words in (2_000_000, 20_000_000)]
    table(["Peak MB, every word new", "2M words", "20M words"], [["gpt2", *peaks]])
