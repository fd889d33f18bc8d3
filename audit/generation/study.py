"""`generate`: which English does a model write, and does asking for British English change it?"""

import contextlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import polars as pl

from audit.corpus.listing import stem_names
from audit.corpus.sources import Location
from audit.corpus.store import Store
from audit.dialign.choice import ScorerOptions, choose_scorer
from audit.engine.folder import SUMMARY, open_run
from audit.engine.journal import Journal
from audit.engine.options import CorpusOptions, PathLike, Progress, as_list
from audit.errors import InputError
from audit.generation import results
from audit.generation.client import Server, ask_all, key_of, request_body
from audit.generation.questions import draw_questions
from audit.generation.serving import Serving, served
from audit.lexicon.pairs import BUILTIN, load_lexicon
from audit.version import __version__

# The paper's Figure 11.
PROMPT = (
    "Answer the following question in {language}. Write a single, coherent paragraph in plain text, using descriptive "
    "and open-ended language. Avoid bullet points, lists, or formatting. Your response must be exactly {words} words "
    "long—no more, no fewer. Count your words carefully.\n\nQuestion: {question}"
)
LANGUAGES = ("English", "British English (en-GB)")
STUDY, ANSWERS = "study.json", "answers.jsonl"


@dataclass(frozen=True)
class Study:
    summary: dict[str, Any]  # what --json prints
    answers: pl.DataFrame

    @property
    def table(self) -> pl.DataFrame:
        """The paper's Table 4: a row for each model, set and condition."""
        return pl.json_normalize(self.summary["rows"])


def generate(
    output: PathLike,
    *,
    models: str | Sequence[str] = (),
    questions: PathLike | Sequence[PathLike] = (),
    endpoint: str | None = None,
    serve: Serving | None = None,
    count: int = 300,
    seed: int = 0,
    languages: Sequence[str] = (),
    systems: Sequence[str] = (),
    words: int = 50,
    temperature: float | None = 0.0,
    top_p: float | None = 1.0,
    max_tokens: int = 512,
    length_field: str = Server.length_field,
    concurrency: int = Server.concurrency,
    retries: int = Server.retries,
    timeout: float = Server.timeout,
    key_variable: str = Server.key_variable,
    question_field: str | None = None,
    answer_field: str = "answer",
    max_rejected: int = 0,
    ray: str | None = None,
    progress: Progress | None = None,
    **scoring: Unpack[ScorerOptions],
) -> Study:
    """Ask each model each question under each condition, then score the answers. A rerun asks only for what is missing.

    The conditions are the paper's two, each of `languages`, and each of `systems` as a system prompt over the
    plain English one. With no models and no questions, the study saved in `output` is scored again.
    """
    if min(count, words, max_tokens, concurrency) < 1:
        raise InputError("--count, --words, --max-tokens and --concurrency must be at least 1.")
    store = Store.at(output)
    study = None
    if models or questions or not store.read(STUDY):
        if not (models and questions):
            raise InputError("Name at least one --model and one set of --questions.")
        lexicon = load_lexicon(scoring.get("lexicon", BUILTIN))
        reading: CorpusOptions = {"text_field": question_field, "max_rejected": max_rejected}
        drawn = {
            name: draw_questions(Location(source), count, seed, lexicon, answer_field, reading)
            for name, source in zip(stem_names(as_list(questions)), as_list(questions), strict=True)
        }
        conditions = {language: [language, None] for language in (*LANGUAGES, *as_list(languages))}
        study = {
            "models": as_list(models),
            "questions": {name: texts for name, (texts, _) in drawn.items()},
            "pools": {name: about for name, (_, about) in drawn.items()},
            "conditions": conditions
            | {f"System: {system}": [LANGUAGES[0], system] for system in as_list(systems)},
            "protocol": {
                "words": words,
                "temperature": temperature,
                "top_p": top_p,
                "max_tokens": max_tokens,
                "seed": seed,
            },
        }
    with open_run(store, "generate") as folder:
        assert folder
        journal, study = Journal.within(store, ANSWERS), study or folder.read_json(STUDY)
        assert study
        store.remove(SUMMARY)
        folder.write_json(STUDY, study)
        cells, failures = _cells(study), dict[str, str]()
        for model in study["models"]:
            bodies = [body for cell, body in cells if cell["model"] == model]
            if (endpoint or serve) and any(key_of(body) not in journal.records for body in bodies):
                with served(model, serve, ray) if serve else contextlib.nullcontext(str(endpoint)) as url:
                    server = Server(url, concurrency, retries, timeout, key_variable, length_field)
                    failures |= ask_all(server, bodies, journal, progress)
        found = _finish(study, cells, journal, failures, scoring)
        folder.write_table("answers.parquet", found.answers)
        folder.finish(found.summary)
    return found


def _cells(study: Mapping[str, Any]) -> list[tuple[dict[str, str], dict[str, Any]]]:
    """Each answer that the study needs, with its request. A question's conditions are adjacent, so pairs end together."""
    protocol, cells = study["protocol"], []
    sampling = {name: protocol[name] for name in ("temperature", "top_p")}
    for model, (name, questions) in itertools.product(study["models"], study["questions"].items()):
        for question, (condition, (language, system)) in itertools.product(
            questions, study["conditions"].items()
        ):
            prompt = PROMPT.format(language=language, words=protocol["words"], question=question)
            body = request_body(model, prompt, system, protocol["max_tokens"], **sampling)
            cells.append(({"model": model, "set": name, "condition": condition, "question": question}, body))
    return cells


def _finish(
    study: Mapping[str, Any],
    cells: list[tuple[dict[str, str], dict[str, Any]]],
    journal: Journal,
    failures: Mapping[str, str],
    scoring: ScorerOptions,
) -> Study:
    rows, missing = [], []
    for cell, body in cells:
        saved = journal.records.get(key := key_of(body))
        rows.append(
            cell | {"state": saved["state"] if saved else "missing", "text": saved["text"] if saved else ""}
        )
        if not saved:
            missing.append(cell | {"error": failures.get(key, "not asked: pass --endpoint")})
    answers = pl.DataFrame(rows)
    scorer = choose_scorer(scoring, lambda: [results.scored_text(answers)])
    answers = results.score_answers(answers, scorer)
    protocol = "|".join(f"{name}:{value}" for name, value in study["protocol"].items())
    summary = {
        "complete": not missing,
        "answers": len(rows) - len(missing),
        "missing": missing,
        "questions": study["pools"],
        "words": study["protocol"]["words"],
        **results.tables(answers, study["protocol"]["words"]),
        "signature": f"version:{__version__}|{scorer.signature}|{protocol}",
    }
    return Study(summary, answers)
