"""`nlu train` and `nlu evaluate`: an intent and slot model, and its error rate for each cohort."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from audit.debias.cohorts import DIALECT, STANDARD, check_cohorts, cohorts_of
from audit.debias.semer import KINDS, error_counts, semer
from audit.debias.utterances import Utterance, read_utterances
from audit.engine.findings import Findings, saved_findings
from audit.engine.options import PathLike, Progress, as_list
from audit.engine.plan import digest
from audit.errors import InputError
from audit.simd import Flags, Ints
from audit.stats.seeds import over_seeds
from audit.training.loop import Schedule
from audit.training.models import ModelFile, Parts, by_system, load_model, model_files, train_seeds
from audit.training.pretrained import libraries
from audit.version import __version__

KIND = "intent and slot model"
ENCODER = "distilbert/distilbert-base-multilingual-cased"
ALL, OVERALL = "all", "overall"

Files = PathLike | Sequence[PathLike]


def _joint_model() -> Any:
    libraries()
    from audit.debias.networks import JointModel

    return JointModel


def nlu_train(
    utterances: Files,
    output: PathLike,
    *,
    dev: Files = (),
    encoder: str = ENCODER,
    epochs: float = 20,
    steps: int | None = None,
    batch_size: int = 16,
    learning_rate: float = 1e-4,
    seed: int = 0,
    seeds: int = 1,
    progress: Progress | None = None,
) -> Findings:
    """Train a joint model for each seed. With `dev`, each keeps the weights that had the lowest SemER there."""
    examples, held = read_utterances(utterances), read_utterances(dev) if dev else []
    faster = dict.fromkeys(["intent", "slots"], 20) | {"crf": 200}
    schedule = Schedule.of(len(examples), steps, epochs, batch_size, learning_rate, faster=faster)

    def train(seed: int, checkpoint: ModelFile) -> Parts:
        model = _joint_model().start(encoder, _joint_model().heads_for(examples), seed)
        checked = (lambda: semer(error_counts(held, model.predict(held)))) if held else None
        figures = model.learn(
            examples, schedule, seed, development_loss=checked, checkpoint=checkpoint, progress=progress
        )
        arrays, about = model.parts()
        return arrays, about | {"figures": figures}

    data = digest([[(one.tokens, one.tags, one.intent) for one in part] for part in (examples, held)])
    about = {"encoder": encoder, "examples": len(examples)}
    return train_seeds(output, "nlu train", KIND, [data, encoder, vars(schedule)], train, about, seed, seeds)


def _lined_up(paths: str, truths: Sequence[Utterance]) -> list[Utterance]:
    guesses = read_utterances(paths)
    if len(guesses) != len(truths):
        raise InputError(
            f"{paths} has {len(guesses):,} utterances, and the test files have {len(truths):,} together."
        )
    for guess, truth in zip(guesses, truths, strict=True):
        if guess.tokens != truth.tokens:
            raise InputError(
                f"{guess.place} has other tokens than {truth.place}, so the files do not line up."
            )
    return guesses


def _ratio(value: float, base: float) -> float | None:
    return value / base - 1 if base else None


def _rows(
    runs: Mapping[str, list[Ints]], cohorts: Mapping[str, Flags], domains: Any
) -> Iterator[dict[str, Any]]:
    """`change` is relative to the first system."""
    for cohort, members in cohorts.items():
        for domain in [OVERALL, *np.unique(domains[members]).tolist()] if members.any() else []:
            chosen = members if domain == OVERALL else members & (domains == domain)
            found = {
                name: over_seeds("semer", [semer(counts[chosen]) for counts in own])
                for name, own in runs.items()
            }
            first = next(iter(found))
            for name, figures in found.items():
                yield {
                    "system": name,
                    "cohort": cohort,
                    "domain": domain,
                    "utterances": int(chosen.sum()),
                    **figures,
                    "change": None if name == first else _ratio(figures["semer"], found[first]["semer"]),
                    **dict(zip(KINDS, np.mean(runs[name], axis=0)[chosen].sum(axis=0).tolist(), strict=True)),
                }


def _disparity(rows: Sequence[Mapping[str, Any]], system: str) -> dict[str, float | None]:
    """How much higher the dialect cohort's SemER is: overall, and as the mean over the domains that both cohorts have."""
    dialect, standard = (
        {row["domain"]: row["semer"] for row in rows if (row["system"], row["cohort"]) == (system, cohort)}
        for cohort in (DIALECT, STANDARD)
    )
    shared = sorted(dialect.keys() & standard.keys())
    return {
        name: _ratio(
            *(
                sum(side[domain] for domain in shared if (domain == OVERALL) == (name == OVERALL))
                for side in (dialect, standard)
            )
        )
        for name in (OVERALL, "average")
    }


def nlu_evaluate(
    tests: Files,
    output: PathLike | None = None,
    *,
    models: Files = (),
    predictions: Files = (),
    standard: str | None = None,
    cohorts: PathLike | None = None,
    name_slots: str | Sequence[str] = (),
) -> Findings:
    """SemER of saved models and of other systems' predictions. Changes are relative to the first that is named.

    `standard` names the standard variety. With `cohorts`, that identifier sorts utterances by their carrier phrase.
    """
    truths, systems, given = read_utterances(tests), by_system(models), by_system(predictions)
    if not (systems or given) or systems.keys() & given.keys():
        raise InputError("Pass --model or --predictions, each system under a name of its own.")
    check_cohorts(cohorts, standard)
    groups = {ALL: np.ones(len(truths), np.bool_)}
    if standard is not None:
        found = np.array(
            cohorts_of(truths, standard, cohorts, [one.carrier(as_list(name_slots)) for one in truths])
        )
        groups |= {name: found == name for name in (STANDARD, DIALECT)}
    theirs = {
        name: [error_counts(truths, _lined_up(path, truths)) for path in paths]
        for name, paths in given.items()
    }
    files = {name: [file for path in paths for file in model_files(path)] for name, paths in systems.items()}
    saved = {name: [load_model(file, KIND) for file in own] for name, own in files.items()}
    runs = {
        name: [error_counts(truths, _joint_model().restore(one).predict(truths)) for one in own]
        for name, own in saved.items()
    }
    rows = list(_rows(runs | theirs, groups, np.array([one.domain for one in truths])))
    digests = ",".join(one.digest for own in saved.values() for one in own)
    summary = {
        "complete": True,
        "rows": rows,
        "disparity": {name: _disparity(rows, name) for name in runs | theirs},
        "signature": f"version:{__version__}|standard:{standard}|cohorts:{'identified' if cohorts else 'given'}|models:{digests or 'none'}",
    }
    return saved_findings(summary, "nlu evaluate", output)
