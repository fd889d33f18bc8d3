"""Run a system over its inputs: in batches, saving each output, and never twice for the same input."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from audit.engine.journal import Journal
from audit.engine.options import Progress
from audit.engine.plan import digest
from audit.errors import AuditError, InputError
from audit.gaps.systems import Transcriber, Translator
from audit.generation.client import Server, ask_all, key_of, request_body

CHAT_PROMPT = "Translate this text into {language}. Reply with the translation alone.\n\n{source}"


def check_batching(batch_size: int, concurrency: int) -> None:
    if min(batch_size, concurrency) < 1:
        raise InputError("--batch-size and --concurrency start at 1.")


@dataclass(frozen=True)
class System:
    task: str
    model: str
    prompt: str | None = None
    language: str | None = None
    source_language: str | None = None
    server: Server | None = None
    batch_size: int = 16

    def load(self) -> Translator | Transcriber:
        if self.task == "asr":
            return Transcriber(self.model, self.language)
        return Translator(self.model, self.source_language, self.language)

    def inputs(self, segments: pl.DataFrame) -> list[str]:
        """Audio paths, or source texts inside the prompt."""
        if self.task == "asr":
            if missing := [path for path in segments["audio"] if not os.path.isfile(path)]:
                raise InputError(f"The audio {missing[0]} does not exist. Paths are relative to the table.")
            return segments["audio"].to_list()
        prompt = self.prompt or (CHAT_PROMPT if self.server else "{source}")
        if "{source}" not in prompt or ("{language}" in prompt and not self.language):
            raise InputError("--prompt needs {source} in it, and a chat model needs --language or --prompt.")
        before, _, after = prompt.replace("{language}", self.language or "").partition("{source}")
        return [
            before.replace("{variety}", variety) + source + after.replace("{variety}", variety)
            for variety, source in segments.select("variety", "source").rows()
        ]


def run_model(
    model: Translator | Transcriber,
    inputs: Sequence[str],
    batch_size: int,
    journal: Journal,
    progress: Progress | None = None,
) -> list[str]:
    is_audio = isinstance(model, Transcriber)
    size = os.path.getsize if is_audio else len
    keys = {item: digest([repr(model), item, is_audio and os.path.getmtime(item)]) for item in inputs}
    waiting = sorted(
        (item for item, key in keys.items() if key not in journal.records), key=size, reverse=True
    )
    for at in range(0, len(waiting), batch_size):
        batch = waiting[at : at + batch_size]
        journal.add(
            *(
                {"key": keys[item], "input": item, "text": text.strip()}
                for item, text in zip(batch, model(batch), strict=True)
            )
        )
        if progress:
            progress(len(keys) - len(waiting) + at + len(batch), len(keys), "segments")
    return [journal.records[keys[item]]["text"] for item in inputs]


def produce(system: System, segments: pl.DataFrame, journal: Journal, progress: Progress | None) -> list[str]:
    inputs = system.inputs(segments)
    if system.server is None:
        return run_model(system.load(), inputs, system.batch_size, journal, progress)
    if system.task != "mt":
        raise InputError("A chat endpoint can translate, but not transcribe.")
    bodies = [request_body(system.model, text, None, 1024, temperature=0, top_p=1) for text in inputs]
    if failures := ask_all(system.server, bodies, journal, progress):
        place, key = next(
            (place, key)
            for place, key in zip(segments["place"], map(key_of, bodies), strict=True)
            if key in failures
        )
        raise AuditError(
            f"{len(failures):,} translations are missing, the first for {place}: {failures[key]}"
        )
    return [journal.records[key_of(body)]["text"] for body in bodies]
