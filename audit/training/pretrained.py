"""torch, transformers and the models that they load, on a GPU when there is one."""

import os
from typing import Any

from audit.errors import InputError, require


def libraries() -> tuple[Any, Any]:
    """torch and transformers."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    torch, transformers = require("torch", "models"), require("transformers", "models")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return torch, transformers


def device() -> str:
    return "cuda" if require("torch", "models").cuda.is_available() else "cpu"


def pretrained(kind: str, name: str, **options: Any) -> Any:
    """What transformers' class `kind` loads."""
    torch, transformers = libraries()
    try:
        loaded = getattr(transformers, kind).from_pretrained(name, **options)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load {name}: {str(error).splitlines()[0]}") from None
    return loaded.to(device()) if isinstance(loaded, torch.nn.Module) else loaded


def pretrained_encoder(name: str, **options: Any) -> Any:
    if pretrained("AutoConfig", name).is_encoder_decoder:
        raise InputError(f"{name} is a sequence-to-sequence model. Name an encoder, such as a BERT.")
    return pretrained("AutoModel", name, **options)


def padded(rows: Any, fill: int = 0) -> Any:
    """Lists of whole numbers as one tensor on the device."""
    width = max(map(len, rows))
    torch = require("torch", "models")
    return torch.tensor([[*row, *[fill] * (width - len(row))] for row in rows], device=device())
