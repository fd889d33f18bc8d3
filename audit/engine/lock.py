"""One writer to a folder at a time, with nothing left in the way when that writer is killed."""

import contextlib
import itertools
import threading
import time
import uuid
from collections.abc import Callable, Iterator

from filelock import FileLock, Timeout

from audit.corpus.store import Store
from audit.errors import InputError, OutputError

LOCK = ".lock"
BEAT_SECONDS = 2.0
MISSED_BEATS = 4


def _taken(store: Store) -> InputError:
    return InputError(
        f"Another run is writing to {store}. Wait for it to end, or choose another folder with -o."
    )


@contextlib.contextmanager
def locked(store: Store) -> Iterator[Callable[[], None]]:
    """Hold the folder. Gives a check to call before writing, which raises if the hold was lost."""
    if not store.local:
        with _leased(store) as check:
            yield check
        return
    lock = FileLock(store.local / LOCK, timeout=0.25)  # `status` holds it for an instant
    with store.errors():
        store.local.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise _taken(store) from None
    try:
        yield lambda: None
    finally:
        lock.release()


def is_held(store: Store) -> bool:
    """Object stores have no locks, so a holder keeps rewriting a file. One that stays the same is dead."""
    if store.local:
        try:
            with FileLock(store.local / LOCK, timeout=0):
                return False
        except OSError as error:
            return isinstance(error, Timeout)
    first, deadline = store.read(LOCK), time.monotonic() + BEAT_SECONDS * MISSED_BEATS
    while first and time.monotonic() < deadline:
        time.sleep(BEAT_SECONDS / 4)
        if (now := store.read(LOCK)) != first:
            return now is not None
    return False


@contextlib.contextmanager
def _leased(store: Store) -> Iterator[Callable[[], None]]:
    if is_held(store):
        raise _taken(store)
    owner, stop, lost = uuid.uuid4().hex.encode(), threading.Event(), threading.Event()

    def is_mine() -> bool:
        return (store.read(LOCK) or b"").startswith(owner)

    def beat() -> None:
        for count in itertools.count():
            if stop.wait(BEAT_SECONDS):
                return
            with contextlib.suppress(OutputError):  # the next beat tries again
                if not is_mine():
                    lost.set()
                    return
                store.write(LOCK, b"%s %d" % (owner, count))

    def check() -> None:
        if lost.is_set():
            raise _taken(store)

    store.write(LOCK, owner)
    time.sleep(BEAT_SECONDS / 4)  # of two runs that start together, the later write wins
    if not is_mine():
        raise _taken(store)
    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield check
    finally:
        stop.set()
        heart.join()
        with contextlib.suppress(OutputError):
            if is_mine():
                store.remove(LOCK)
