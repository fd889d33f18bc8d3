"""One file for a saved table or model: arrays that can be memory-mapped, then JSON about them. No pickles."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from audit.errors import InputError

FORMAT_VERSION = 1
_MAGIC = b"DIAUDIT\n"


def check_version(found: Any, supported: int, what: str) -> None:
    if not isinstance(found, int) or found > supported:
        raise InputError(
            f"{what} has format version {found}, and this release reads up to {supported}. Upgrade dialect-audit."
        )


@dataclass(frozen=True)
class Saved:
    arrays: dict[str, NDArray[Any]]
    about: dict[str, Any]
    digest: str


def write_arrays(
    target: BinaryIO, kind: str, arrays: Mapping[str, Iterable[NDArray[Any]]], about: Mapping[str, Any]
) -> str:
    """Each array comes in one or more pieces, so it need not fit in memory. Returns a digest of the content."""
    digest, layout, at = hashlib.sha256(json.dumps(about, sort_keys=True).encode()), {}, 0
    for name, pieces in arrays.items():
        start, rows = at, 0
        for piece in pieces:
            data = piece.tobytes()
            digest.update(data)
            at, rows = at + target.write(data), rows + len(piece)
            layout[name] = {"at": start, "type": piece.dtype.str, "shape": [rows, *piece.shape[1:]]}
        at += target.write(bytes(-at % 64))
    header = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "arrays": layout,
        "about": about,
        "digest": digest.hexdigest()[:12],
    }
    footer = json.dumps(header).encode()
    target.write(footer + len(footer).to_bytes(8, "little") + _MAGIC)
    return str(header["digest"])


def read_arrays(path: Path, kind: str) -> Saved:
    """Map a file. Processes on one machine share its pages."""
    try:
        data = np.asarray(np.memmap(path, np.uint8, "r"))
        if data[-8:].tobytes() != _MAGIC:
            raise ValueError
        header = json.loads(data[-16 - int.from_bytes(data[-16:-8], "little") : -16].tobytes())
        check_version(header["format_version"], FORMAT_VERSION, str(path))
        if header["kind"] != kind:
            raise InputError(f"{path} holds a saved {header['kind']}, and no {kind}.")
        arrays = {
            name: np.frombuffer(data, where["type"], int(np.prod(where["shape"])), where["at"]).reshape(
                where["shape"]
            )
            for name, where in header["arrays"].items()
        }
        return Saved(arrays, header["about"], header["digest"])
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the {kind} {path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is not a dialect-audit {kind}, or is damaged.") from None
