"""Chat records: which turns count, and how they become one document."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from audit.simd import Flags, Ints

ROLE_KEYS = ("role", "from")
CONTENT_KEYS = ("content", "text", "value")
MAX_DEPTH = 6

_ALIASES = {"assistant": ("gpt", "model"), "user": ("human",)}


def is_wanted(roles: pa.Array, wanted: tuple[str, ...]) -> Flags:
    """Which turns to read. A part of a message has no role of its own, and is read with its turn."""
    if "all" in wanted:
        return np.ones(len(roles), np.bool_)
    names = [name for role in wanted for name in (role.lower(), *_ALIASES.get(role.lower(), ()))]
    lower = pc.ascii_lower(roles.cast(pa.large_string()))
    return np.asarray(pc.is_in(lower, pa.array([*names, None], pa.large_string())))


def join(pieces: pa.Array, owners: Ints, records: int) -> pa.Array:
    """One string per record: its pieces, which are in order, a line each."""
    offsets = np.searchsorted(owners, np.arange(records + 1))
    lists = pa.LargeListArray.from_arrays(offsets, pieces.cast(pa.large_string()))
    return pc.binary_join(lists, pa.scalar("\n", pa.large_string()))
