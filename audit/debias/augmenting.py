"""`augment`: more annotated dialect, and as many plain copies for a control."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from audit.corpus.store import Store
from audit.debias.cohorts import DIALECT, STANDARD, check_cohorts, cohorts_of
from audit.debias.infilling import Generator
from audit.debias.recombining import recombined
from audit.debias.respelling import Respeller
from audit.debias.utterances import Utterance, as_conll, as_jsonl, read_utterances
from audit.engine.findings import Findings
from audit.engine.folder import SUMMARY, open_run
from audit.engine.options import PathLike, Progress, as_list
from audit.engine.plan import digest
from audit.errors import InputError
from audit.training.loop import Schedule
from audit.training.models import checkpoint_in
from audit.version import __version__

MODEL = "distilbert/distilbert-base-multilingual-cased"
_WRITERS = {"conll": as_conll, "jsonl": as_jsonl}


def novelty(generated: Sequence[Utterance], training: Sequence[Utterance]) -> dict[str, Any]:
    """The paper's Tables 8 and 9. Novel means not in the training data."""
    known, unique = set(training), set(generated)
    novel, novel_unique = sum(one not in known for one in generated), len(unique - known)
    return {
        "generated": len(generated),
        "of_training": len(generated) / len(training),
        "unique": len(unique),
        "novel": novel,
        "novel_unique": novel_unique,
        "novel_share": novel / len(generated) if generated else None,
        "novel_unique_share": novel_unique / len(unique) if unique else None,
    }


def augment(
    utterances: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    standard: str | None = None,
    cohorts: PathLike | None = None,
    model: str = MODEL,
    rounds: int = 2,
    recombine: int = 6,
    respell: int = 4,
    name_slots: str | Sequence[str] = (),
    epochs: float = 10,
    steps: int | None = None,
    batch_size: int = 16,
    learning_rate: float = 1e-4,
    seed: int = 0,
    progress: Progress | None = None,
) -> Findings:
    """Write new dialect utterances to output/generated.conll and .jsonl, and the control to output/upsampled.*.

    The dialect cohort is what is not `standard`, by the identifier `cohorts` or by each utterance's own variety.
    Without `standard`, every utterance is dialect.
    """
    if min(rounds, recombine, respell, seed) < 0 or not 0 < rounds + recombine + respell <= 1000:
        raise InputError(
            "--rounds, --recombine, --respell and --seed start at 0. The first three add up to 1 to 1,000."
        )
    check_cohorts(cohorts, standard)
    training = read_utterances(utterances)
    found = (
        [DIALECT] * len(training)
        if standard is None
        else cohorts_of(training, standard, cohorts, [u.text for u in training])
    )
    dialect, plain = (
        [one for one, own in zip(training, found, strict=True) if own == name] for name in (DIALECT, STANDARD)
    )
    if not dialect:
        raise InputError(
            f"All {len(training):,} utterances are {standard}, so there is no dialect to learn from."
        )
    schedule = Schedule.of(len(dialect), steps, epochs, batch_size, learning_rate)
    signature = f"version:{__version__}|model:{model}|steps:{schedule.steps}|rounds:{rounds}|recombine:{recombine}|respell:{respell}|seed:{seed}"
    key = digest([as_jsonl(training), found, vars(schedule), signature, as_list(name_slots)])
    checkpoint = checkpoint_in(store := Store.at(output), key)
    names = [f"{name}.{suffix}" for name in ("generated", "upsampled") for suffix in _WRITERS]
    with open_run(store, "augment") as folder:
        assert folder
        if (
            (earlier := folder.read_json(SUMMARY))
            and earlier["key"] == key
            and set(names) <= set(store.top_names())
        ):
            return Findings(earlier)
        respeller = Respeller(dialect, plain, as_list(name_slots))
        made = {
            "masked": list[Utterance](),
            "recombined": recombined(dialect, training, recombine, seed),
            "respelled": respeller.variants(recombined(plain, training, respell, seed), seed),
        }
        if rounds:
            generator = Generator(model, dialect, seed)
            generator.learn(schedule, seed, checkpoint, progress)
            made["masked"] = generator.variants(training, rounds, seed)
        generated = [dataclasses.replace(one, variety=DIALECT) for part in made.values() for one in part]
        copies = np.random.default_rng(seed).integers(len(dialect), size=len(generated))
        store.remove(SUMMARY)
        for name, part in (("generated", generated), ("upsampled", [dialect[at] for at in copies])):
            for suffix, write in _WRITERS.items():
                store.write(f"{name}.{suffix}", write(part).encode())
        summary = {
            "complete": True,
            "training": len(training),
            "dialect": len(dialect),
            "rows": [
                {"method": name, **novelty(part, training)}
                for name, part in (made | {"all": generated}).items()
            ],
            "outputs": [f"{store}/{name}" for name in names],
            "key": key,
            "signature": signature,
        }
        folder.finish(summary)
        store.remove(checkpoint.name)
    return Findings(summary)
