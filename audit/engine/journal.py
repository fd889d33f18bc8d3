"""Results that are slow to get, such as a model's answers, saved one by one as they arrive."""

import contextlib
import json
import threading
from pathlib import Path
from typing import Any

from audit.corpus.store import Store
from audit.errors import InputError


class Journal:
    """A JSONL file of records by their "key". Without a path it only keeps them in memory."""

    def __init__(self, path: Path | None = None) -> None:
        self._path, self._lock = path, threading.Lock()
        self.records: dict[str, dict[str, Any]] = {}
        if path and path.exists():
            data = path.read_bytes()
            whole = data[: data.rfind(b"\n") + 1]
            if len(whole) < len(data):  # a kill cut the last line short
                with path.open("r+b") as file:
                    file.truncate(len(whole))
            for line in whole.splitlines():
                with contextlib.suppress(ValueError, KeyError, TypeError):  # a damaged one is asked for again
                    record = json.loads(line)
                    self.records[record["key"]] = record

    @staticmethod
    def within(store: Store | None, name: str) -> "Journal":
        if store and not store.local:
            raise InputError(
                f"{store} is not a local folder. Answers are appended to a file, which needs one."
            )
        return Journal(store.local / name if store and store.local else None)

    def add(self, *records: dict[str, Any]) -> None:
        with self._lock:
            if self._path:
                with Store(str(self._path.parent)).errors(), self._path.open("a", encoding="utf-8") as file:
                    file.writelines(json.dumps(record) + "\n" for record in records)
            self.records.update((record["key"], record) for record in records)
