"""Hugging Face datasets as lists of files, pinned to one commit."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from audit.corpus.download import Download, Transient, raise_if_transient, retrying
from audit.corpus.listing import Entry, Listing, list_web
from audit.corpus.units import Access, File
from audit.errors import AuditError, InputError, ReadError

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

_ADDRESS = re.compile(
    r"hf://datasets/(?P<repo>[^/@]+/[^/@]+)(?:@(?P<revision>refs/(?:convert|pr)/[^/]+|[^/]+))?(?:/(?P<path>.*))?"
)


class Address(NamedTuple):
    repo: str
    revision: str | None
    path: str | None


def list_hub(
    source: str, config: str | None, split: str | None, retries: int, url_list: str | None
) -> Listing:
    import huggingface_hub as hub

    if not (parts := _ADDRESS.fullmatch(source)):
        raise InputError(f"{source} is not of the form hf://datasets/OWNER/NAME[@REVISION][/GLOB].")
    address = Address(parts["repo"], parts["revision"] and unquote(parts["revision"]), parts["path"])
    if address.path and (config or split):
        raise InputError(f"{source} already names its files, so --config and --split do not apply.")
    access = Access(token=hub.get_token(), retries=retries)

    def attempt() -> Listing:
        with _explained(address):
            commit = str(
                hub.HfApi().dataset_info(address.repo, revision=address.revision, expand=["sha"]).sha
            )
            root = f"datasets/{address.repo}@{commit}"
            filesystem = hub.HfFileSystem()
            if url_list:
                listed = _entry(
                    address, commit, filesystem.info(f"{root}/{url_list.format(config=config)}"), access
                )
                return Listing(_listed_urls(listed, access), False, commit)
            if address.path:
                found = _glob(filesystem, root, address.path)
            else:
                found = _described(filesystem, _data_files(address, commit, config, split))
            return Listing(
                [_entry(address, commit, info, access) for info in found], bool(address.path), commit
            )

    try:
        listing = retrying(attempt, retries)
    except ReadError as error:
        raise ReadError(f"Cannot list {source}: {error}") from None
    if not listing.entries:
        raise InputError(f"{source} matches no files.")
    return listing


def _glob(filesystem: Any, root: str, pattern: str) -> list[dict[str, Any]]:
    if re.search(r"[*?[]", pattern):
        # One recursive listing: a request for each folder would use up the Hub's allowance.
        found = filesystem.glob(f"{root}/{pattern}", detail=True)
    elif (info := filesystem.info(f"{root}/{pattern}"))["type"] == "file":
        return [info]
    else:
        found = filesystem.find(f"{root}/{pattern}", detail=True)
    return [info for info in found.values() if info["type"] == "file"]


def _described(filesystem: Any, uris: list[str]) -> list[dict[str, Any]]:
    """Sizes and hashes, from the folder listings that `datasets` has just cached."""
    paths = [uri.removeprefix("hf://") for uri in uris]
    folders = {path.rpartition("/")[0] for path in paths}
    known = {info["name"]: info for folder in folders for info in filesystem.ls(folder, detail=True)}
    return [known[path] for path in paths]


def _data_files(address: Address, commit: str, config: str | None, split: str | None) -> list[str]:
    import datasets

    # Neither of these calls follows HF_ENDPOINT, and a listing needs neither.
    quiet = {"HF_UPDATE_DOWNLOAD_COUNTS": False, "USE_PARQUET_EXPORT": False}
    before = {name: getattr(datasets.config, name) for name in quiet}
    vars(datasets.config).update(quiet)
    bars_were_on = datasets.is_progress_bar_enabled()
    datasets.disable_progress_bars()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            download = datasets.DownloadConfig(cache_dir=scratch)
            builder = datasets.load_dataset_builder(
                address.repo, config, revision=commit, cache_dir=scratch, download_config=download
            )
    finally:
        vars(datasets.config).update(before)
        if bars_were_on:
            datasets.enable_progress_bars()
    splits = {str(name): files for name, files in builder.config.data_files.items()}
    chosen = split or (next(iter(splits)) if len(splits) == 1 else "train")
    if chosen not in splits:
        raise InputError(
            f'{address.repo} has no split "{chosen}". Pass --split with one of: {", ".join(splits)}.'
        )
    return list(splits[chosen])


def _entry(address: Address, commit: str, info: dict[str, Any], access: Access) -> Entry:
    from huggingface_hub import hf_hub_url

    path = info["name"].split("/", 3)[3]
    name = f"hf://datasets/{address.repo}/{path}"
    url = hf_hub_url(address.repo, path, repo_type="dataset", revision=commit)
    return Entry(name, name, url, info["size"], info.get("blob_id") or commit, access)


def _listed_urls(listed: Entry, access: Access) -> list[Entry]:
    text = b"".join(Download(File(*listed[:5], "text", access=access)).chunks(0, None))
    return list_web(text.decode().split(), Access(retries=access.retries))  # the token is for the Hub alone


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


@contextlib.contextmanager
def _explained(address: Address) -> Iterator[None]:
    """`datasets` wraps the Hub's errors in one class, so look at what caused it."""
    from huggingface_hub import errors

    repo = address.repo
    log_in = "run `hf auth login` or set HF_TOKEN"
    advice = {
        errors.GatedRepoError: f"{repo} is gated. Accept its terms on its Hub page, then {log_in}.",
        errors.RevisionNotFoundError: f'{repo} has no revision "{address.revision}".',
        errors.RepositoryNotFoundError: f"{repo} was not found on the Hub. If it is private, {log_in}.",
        errors.OfflineModeIsEnabled: f"{repo} is on the Hub, but HF_HUB_OFFLINE is set.",
    }
    try:
        yield
    except AuditError:
        raise
    except Exception as error:
        for cause in _causes(error):
            for kind, message in advice.items():
                if isinstance(cause, kind):
                    raise InputError(message) from None
            if (response := getattr(cause, "response", None)) is not None:
                raise_if_transient(response.status_code, response.headers)
            if any(kind.__name__ == "TransportError" for kind in type(cause).__mro__):
                raise Transient(f"the Hub cannot be reached ({type(cause).__name__})") from None
        if "is a gated dataset" in str(error):
            raise InputError(advice[errors.GatedRepoError]) from None
        if "scripts are no longer supported" in str(error):
            raise InputError(
                f"{repo} is built by a script, which is not run. Name its data files, as in hf://datasets/{repo}/"
                f"data/*.jsonl, or its Parquet copy: hf://datasets/{repo}@refs/convert/parquet/*/train/*.parquet"
            ) from None
        if isinstance(error, ValueError | OSError):
            hint = " Pass one with --config." if "onfig" in str(error) else ""
            raise InputError(f"{repo}: {str(error).partition('Example of usage')[0].strip()}{hint}") from None
        raise
