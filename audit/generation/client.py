"""Ask an OpenAI-compatible server many questions at once, and save each answer as it arrives."""

import collections
import os
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from audit.corpus.download import Transient, raise_if_transient, retrying
from audit.corpus.listing import public
from audit.engine.journal import Journal
from audit.engine.options import Progress
from audit.engine.plan import digest
from audit.errors import InputError, ReadError

OK, EMPTY, REFUSED, CUT_OFF = STATES = ("ok", "empty", "refused", "cut_off")
GIVE_UP_AFTER = 16  # questions in a row, each of which has used up its retries

_REASONING = re.compile(r"(?s)^.*</(think|thinking|reasoning)>|<(think|thinking|reasoning)>.*$")
_REFUSAL = re.compile(
    r"(?i)(i['’]m |i am )?(sorry|i apologi[sz]e)?[, ]*(but )?i(['’]m| am)? (can['’]?t|cannot|won['’]t|unable to|not able to) "
    r"(help with|assist|provide|comply|answer|fulfill?)"
)
_INTERRUPTED = ("abort", "error", "server_interrupted")


@dataclass(frozen=True)
class Server:
    endpoint: str
    concurrency: int = 16
    retries: int = 6
    timeout: float = 300.0
    key_variable: str = "OPENAI_API_KEY"
    length_field: str = "max_tokens"


def request_body(
    model: str, prompt: str, system: str | None, max_tokens: int, **sampling: float | None
) -> dict[str, Any]:
    messages = [{"role": "system", "content": system}] * bool(system) + [{"role": "user", "content": prompt}]
    given = {name: float(value) for name, value in sampling.items() if value is not None}
    return {"model": model, "messages": messages, "max_tokens": max_tokens, **given}


def key_of(body: Mapping[str, Any]) -> str:
    """It leaves out the endpoint, so that a server may move between runs."""
    return digest(body)


def parse_answer(reply: Any) -> dict[str, Any]:
    """The text without any reasoning, and whether it is fit to score."""
    try:
        choice = reply["choices"][0]
        message, finish = choice["message"], choice.get("finish_reason")
        content = message.get("content") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        text = _REASONING.sub("", content).strip().encode(errors="replace").decode()
    except (KeyError, IndexError, TypeError, AttributeError):
        raise Transient("the reply was not a chat completion") from None
    if finish in _INTERRUPTED:
        raise Transient(f"the server stopped with {finish}")
    if (
        finish == "content_filter"
        or message.get("refusal")
        or (_REFUSAL.match(text) and len(text.split()) < 40)
    ):
        state = REFUSED
    else:
        state = CUT_OFF if finish in ("length", "repetition") else OK if text else EMPTY
    return {"text": text, "state": state}


class _Client:
    def __init__(self, server: Server) -> None:
        import openai

        if not re.match(r"https?://[^/\s]+", server.endpoint):
            raise InputError(
                f'--endpoint is "{public(server.endpoint)}". Write a URL such as http://localhost:8000/v1.'
            )
        base = server.endpoint.rstrip("/").removesuffix("/chat/completions")
        self._server, self._length_field = server, server.length_field
        self._key = os.environ.get(server.key_variable, "").strip()
        self._name = public(server.endpoint)
        self.api = openai.OpenAI(
            base_url=base + "/v1" * (base.count("/") == 2),
            api_key=self._key or "none",
            timeout=server.timeout,
            max_retries=0,
        )

    def ask(self, body: Mapping[str, Any]) -> dict[str, Any]:
        import openai

        field = self._length_field
        sent = {field if name == "max_tokens" else name: value for name, value in body.items()}
        try:  # the typed call would cost more than a fast server does
            return parse_answer(self.api.post("/chat/completions", cast_to=object, body=sent))
        except (openai.APIConnectionError, ValueError) as error:
            raise Transient(f"no usable reply from {self._name} ({type(error).__name__})") from None
        except openai.APIStatusError as error:
            raise_if_transient(error.status_code, error.response.headers)
            said = (error.response.text.replace(self._key, "***") if self._key else error.response.text)[:300]
            if field == "max_tokens" and re.search(
                r"(?is)(?=.*max_tokens).*(support|unknown|unexpected|extra|instead|not allowed)", said
            ):
                self._length_field = "max_completion_tokens"
                return self.ask(body)
            if error.status_code in (401, 403):  # its text may quote part of the key
                raise InputError(
                    f"{self._name} refused the key (HTTP {error.status_code}). Set {self._server.key_variable}."
                ) from None
            if error.status_code == 404:
                raise InputError(
                    f"{self._name} answered 404 for {body['model']}. Check --endpoint and --model. {said}"
                ) from None
            raise ReadError(f"the server answered HTTP {error.status_code}: {said}") from None


def ask_all(
    server: Server,
    bodies: list[dict[str, Any]],
    journal: Journal,
    progress: Progress | None,
) -> dict[str, str]:
    """Ask for each answer that the journal lacks. Returns why, for each key that is still missing."""
    wanted = {key_of(body): body for body in bodies}
    waiting = collections.deque(key for key in wanted if key not in journal.records)
    if not waiting:
        return {}
    client, stop = _Client(server), threading.Event()
    failures: dict[str, str] = {}
    fatal: list[BaseException] = []
    in_a_row = 0

    def work() -> None:
        nonlocal in_a_row
        while not stop.is_set() and in_a_row < GIVE_UP_AFTER:
            try:
                key = waiting.popleft()
            except IndexError:
                return
            try:
                body = wanted[key]
                answer = retrying(lambda: client.ask(body), server.retries)  # noqa: B023
                journal.add(
                    {"key": key, "model": body["model"], "prompt": body["messages"][-1]["content"], **answer}
                )
                in_a_row = 0
            except ReadError as error:
                failures[key], in_a_row = str(error), in_a_row + 1
            except Exception as error:
                fatal.append(error)
                stop.set()

    threads = [
        threading.Thread(target=work, daemon=True) for _ in range(min(server.concurrency, len(waiting)))
    ]
    before = len(journal.records) - (len(wanted) - len(waiting))
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            while thread.is_alive():
                thread.join(0.2)
                if progress:
                    progress(len(journal.records) - before, len(wanted), "answers")
    finally:
        stop.set()
    client.api.close()
    if fatal:
        raise fatal[0]
    return {
        key: failures.get(key, "not asked, since the server kept failing")
        for key in wanted
        if key not in journal.records
    }
