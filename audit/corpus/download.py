"""Byte ranges of remote files, streamed with retries. Messages never hold a URL, which may be signed."""

import contextlib
import email.utils
import http.cookiejar
import queue
import random
import re
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from typing import Any, TypeVar

import fsspec
import requests
import urllib3

from audit.corpus.units import Access, File
from audit.errors import InputError, ReadError
from audit.version import __version__

T = TypeVar("T")

CHUNK_BYTES = 1 << 20
OBJECT_CHUNK_BYTES = 16 << 20  # fsspec has no streaming read, so each of these is one request
AHEAD_BYTES = 16 << 20
TIMEOUT = (20, 120)
FIRST_WAIT, LONGEST_WAIT, LONGEST_RESET = 0.5, 30.0, 3600.0

_SESSION = requests.Session()
_SESSION.cookies.set_policy(
    http.cookiejar.DefaultCookiePolicy(allowed_domains=[])
)  # the jar is not thread-safe
for _scheme in ("http://", "https://"):
    _SESSION.mount(_scheme, requests.adapters.HTTPAdapter(pool_maxsize=256))


class Transient(Exception):
    """A failure that may pass. `wait` is how long the server asked for, if it did."""

    def __init__(self, reason: str, wait: float | None = None) -> None:
        super().__init__(reason)
        self.wait = wait


def pause(failure: Transient, attempt: int, retries: int) -> None:
    """Sleep before retry number `attempt`, or give up."""
    if attempt > retries:
        raise ReadError(f"{failure}, and {retries} retries did not help. Run the same command again later.")
    backoff = min(FIRST_WAIT * 2 ** (attempt - 1), LONGEST_WAIT) * random.uniform(0.75, 1.25)
    time.sleep(backoff if failure.wait is None else min(failure.wait, LONGEST_RESET) + backoff / 8)


def retrying(action: Callable[[], T], retries: int) -> T:
    attempt = 0
    while True:
        try:
            return action()
        except Transient as failure:
            attempt += 1
            pause(failure, attempt, retries)


def requested_wait(headers: Mapping[str, str]) -> float | None:
    """Seconds until the server will answer again, from the Hub's RateLimit header or from Retry-After."""
    if reset := re.search(r"\br=0\s*;\s*t=(\d+)", headers.get("RateLimit", "")):
        return float(reset[1]) + 1
    value = headers.get("Retry-After", "")
    with contextlib.suppress(ValueError):
        return max(float(value), 0.0)
    with contextlib.suppress(ValueError):
        return max(email.utils.parsedate_to_datetime(value).timestamp() - time.time(), 0.0)
    return None


def raise_if_transient(status: int, headers: Mapping[str, str]) -> None:
    if status in (408, 429) or status >= 500:
        raise Transient(f"the server answered HTTP {status}", requested_wait(headers))


@contextlib.contextmanager
def network_errors() -> Iterator[None]:
    try:
        yield
    except (requests.RequestException, urllib3.exceptions.HTTPError, ConnectionError, TimeoutError) as error:
        raise Transient(f"the connection failed ({type(error).__name__})") from None


def _get(url: str, token: str | None, start: int, end: int | None) -> requests.Response:
    headers = {"Accept-Encoding": "identity", "User-Agent": f"dialect-audit/{__version__}"}
    if start or end is not None:
        headers["Range"] = f"bytes={start}-{'' if end is None else end - 1}"

    def authorize(request: Any) -> Any:  # requests drops the header when a redirect leaves the host
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    with network_errors():
        response = _SESSION.get(
            url, headers=headers, auth=authorize if token else None, stream=True, timeout=TIMEOUT
        )
    if response.status_code >= 400 and response.status_code != 416:
        response.close()
        raise_if_transient(response.status_code, response.headers)
        if response.headers.get("X-Error-Code") == "GatedRepo":
            raise InputError(
                "the repository is gated. Accept its terms on the Hub, then run `hf auth login`."
            )
        raise ReadError(f"the server answered HTTP {response.status_code}.")
    return response


def _size(response: requests.Response) -> int:
    whole = response.status_code == 200
    total = response.headers.get("Content-Length" if whole else "Content-Range", "").rpartition("/")[2]
    return int(total) if total.isdigit() else 0


def _version(response: requests.Response) -> str:
    return response.headers.get("ETag") or response.headers.get("Last-Modified", "")


def http_info(url: str, access: Access) -> tuple[int, str]:
    """A file's size and version. It asks for one byte, because signed URLs refuse HEAD."""
    with retrying(lambda: _get(url, access.token, 0, 1), access.retries) as response:
        return _size(response), _version(response)


class Download:
    """One remote file. A redirect is followed once and remembered, since the Hub rations those."""

    def __init__(self, file: File) -> None:
        self.file, self.access = file, file.access or Access()
        self._redirect: tuple[str, str | None] | None = None

    def chunks(self, start: int, end: int | None) -> Iterator[bytes]:
        """Bytes [start, end), taken up again where they stopped after a failure."""
        fetch = self._http if self.file.location.startswith(("http://", "https://")) else self._object
        end = min(end or self.file.size, self.file.size) if self.file.size else end
        attempt = 0
        while end is None or start < end:
            try:
                for chunk in fetch(start, end):
                    start, attempt = start + len(chunk), 0
                    yield chunk
                if not self.file.size or start == end:
                    return
                raise Transient("the download stopped early")
            except Transient as failure:
                attempt += 1
                pause(failure, attempt, self.access.retries)

    def _request(self, start: int, end: int | None) -> requests.Response:
        if not start and end == self.file.size:
            end = None
        if self._redirect:
            with contextlib.suppress(ReadError):  # a signed address expires
                return _get(*self._redirect, start, end)
        response = _get(self.file.location, self.access.token, start, end)
        if response.history:
            self._redirect = (
                response.url,
                self.access.token if "Authorization" in response.request.headers else None,
            )
        return response

    def _http(self, start: int, end: int | None) -> Iterator[bytes]:
        with self._request(start, end) as response, network_errors():
            pinned = self.file.uri.startswith("hf://") or self.file.version.startswith("unversioned")
            resized = self.file.size and _size(response) not in (0, self.file.size)
            if resized or not (pinned or _version(response) in ("", self.file.version)):
                raise ReadError("the file changed on the server during the run. Run the same command again.")
            if response.status_code == 416:
                return
            first = re.match(r"bytes (\d+)", response.headers.get("Content-Range", ""))
            at = int(first[1]) if first else 0  # a server that ignores Range starts from the top
            if at > start:
                raise ReadError("the server sent other bytes than those asked for.")
            while (end is None or at < end) and (chunk := response.raw.read(CHUNK_BYTES)):
                wanted = chunk[max(start - at, 0) : None if end is None else end - at]
                at += len(chunk)
                if wanted:
                    yield wanted

    def _object(self, start: int, end: int | None) -> Iterator[bytes]:
        filesystem, path = fsspec.url_to_fs(self.file.location, **self.access.options)
        for at in range(start, end or 0, OBJECT_CHUNK_BYTES):
            stop = min(at + OBJECT_CHUNK_BYTES, end or 0)
            try:
                chunk = filesystem.cat_file(path, start=at, end=stop)
            except (FileNotFoundError, PermissionError):
                raise
            except Exception as error:  # every fsspec backend has its own
                raise Transient(f"the download failed ({type(error).__name__})") from None
            if len(chunk) != stop - at:
                raise Transient("the download had the wrong length")
            yield chunk


def ahead(chunks: Iterator[bytes]) -> Generator[bytes, None, None]:
    """The same chunks, fetched on another thread so that downloading overlaps with work."""
    ready: queue.SimpleQueue[bytes | Exception | None] = queue.SimpleQueue()
    room, waiting, closed = threading.Condition(), 0, False

    def fetch() -> None:
        nonlocal waiting
        try:
            for chunk in chunks:
                ready.put(chunk)
                with room:
                    waiting += len(chunk)
                    while not closed and waiting >= AHEAD_BYTES:
                        room.wait()
                if closed:
                    break
            ready.put(None)
        except Exception as error:
            ready.put(error)

    threading.Thread(target=fetch, daemon=True).start()
    try:
        while (chunk := ready.get()) is not None:
            if isinstance(chunk, Exception):
                raise chunk
            with room:
                waiting -= len(chunk)
                room.notify()
            yield chunk
    finally:
        with room:
            closed = True
            room.notify()
