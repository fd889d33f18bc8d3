"""Errors, classed by what the runner does about them."""

import importlib
from types import ModuleType


class AuditError(Exception):
    """A failure with a message for the user: what, where and how to fix it."""

    exit_code = 3


class InputError(AuditError, ValueError):
    """Wrong usage or unusable input. Trying again cannot help."""

    exit_code = 2


class ReadError(AuditError):
    """Data that is damaged or out of reach. Its unit fails, and the run goes on."""


class OutputError(AuditError):
    """Results cannot be saved. The run stops."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {error.name}, which is in the {extra} extra. "
            f'In your dialect-audit checkout, run: pip install ".[{extra}]"'
        ) from error
