"""The one training loop. Every step's batch and dropout follow from the seed, so a resumed run equals an unbroken one."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any

import numpy as np

from audit.engine.options import Progress
from audit.errors import AuditError, InputError, require
from audit.simd import Ints
from audit.training.models import Arrays, ModelFile, prefixed, under
from audit.training.pretrained import device

CHECKPOINT_SECONDS = 60.0
CHECKS = 20  # of the development loss in a run
_POOL = 16  # batches that are sorted by length together


@dataclass(frozen=True)
class Schedule:
    """Adam, with a rate that rises for a twentieth of the steps and then falls to zero."""

    steps: int
    batch_size: int
    learning_rate: float
    weight_decay: float = 0.01
    faster: Mapping[str, float] = field(default_factory=dict)  # factors on the rate, by a parameter's prefix

    @staticmethod
    def of(
        examples: int, steps: int | None, epochs: float, batch_size: int, learning_rate: float, **more: Any
    ) -> "Schedule":
        """`steps` overrides `epochs`."""
        if not all(
            0 < value < math.inf for value in (epochs if steps is None else steps, batch_size, learning_rate)
        ):
            raise InputError("--steps, --epochs, --batch-size and --learning-rate must be above 0.")
        steps = steps or math.ceil(epochs * math.ceil(examples / batch_size))
        return Schedule(steps, batch_size, learning_rate, **more)

    def rate(self, step: int) -> float:
        return self.learning_rate * min((step + 1) / (self.steps // 20 + 1), 1 - step / self.steps)


def batches(lengths: Sequence[int], size: int, seed: int) -> Iterator[Ints]:
    """Rows, epoch after epoch. A batch holds rows of like length, which spares padding."""
    keys = np.asarray(lengths)
    for epoch in count():
        rng = np.random.default_rng([seed, epoch])
        order, noisy = rng.permutation(len(keys)), keys * rng.uniform(0.85, 1.15, len(keys))
        pools = np.split(order, range(size * _POOL, len(order), size * _POOL))
        found = [
            batch
            for pool in pools
            for batch in np.array_split(pool[np.argsort(noisy[pool])], math.ceil(len(pool) / size))
        ]
        yield from (found[at] for at in rng.permutation(len(found)))


def weights_of(model: Any) -> Arrays:
    return {name: np.atleast_1d(tensor.cpu().numpy()).copy() for name, tensor in model.state_dict().items()}


def set_weights(model: Any, weights: Arrays) -> Any:
    torch = require("torch", "models")
    model.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return model.to(device()).eval()


def _half_precision(torch: Any) -> Any:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if device() == "cuda":
        return torch.autocast("cuda", torch.bfloat16, torch.cuda.is_bf16_supported(False))
    has = torch.cpu.get_capabilities()
    return torch.autocast("cpu", torch.bfloat16, bool(has.get("avx512_bf16") or has.get("amx_bf16")))


def _plateau_factor(torch: Any, losses: Sequence[float]) -> float:
    """What ReduceLROnPlateau makes of a rate of one. Replaying it leaves no state to save."""
    holder = torch.optim.SGD([torch.zeros(1)], lr=1.0)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(holder, factor=0.5, patience=3)
    for loss in losses:
        plateau.step(loss)
    return float(holder.param_groups[0]["lr"])


def _optimizer(torch: Any, model: Any, schedule: Schedule) -> Any:
    groups: dict[float, list[Any]] = {}
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            groups.setdefault(schedule.faster.get(name.partition(".")[0], 1), []).append(parameter)
    listed = [{"params": parameters, "factor": factor} for factor, parameters in groups.items()]
    return torch.optim.AdamW(listed, weight_decay=schedule.weight_decay, fused=True)


def _moments_of(optimizer: Any) -> Arrays:
    return {
        f"{index}.{name}": np.atleast_1d(tensor.cpu().numpy())
        for index, state in optimizer.state_dict()["state"].items()
        for name, tensor in state.items()
    }


def _set_moments(torch: Any, optimizer: Any, moments: Arrays) -> None:
    state: dict[int, dict[str, Any]] = {}
    for key, array in moments.items():
        index, name = key.split(".")
        state.setdefault(int(index), {})[name] = torch.tensor(array[0] if name == "step" else array)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def fit(
    model: Any,
    lengths: Sequence[int],
    loss: Callable[[Ints], Any],
    schedule: Schedule,
    seed: int,
    *,
    development_loss: Callable[[], float] | None = None,
    checkpoint: ModelFile | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Train on examples of these lengths. `loss` takes the rows of a batch.

    With `development_loss`, the rate halves when that stops falling, and the model ends with its best weights.
    """
    torch = require("torch", "models")
    optimizer, best = _optimizer(torch, model.to(device()), schedule), Arrays()
    done, losses, seconds = 0, list[float](), 0.0
    if saved := checkpoint and checkpoint.load():
        set_weights(model, under("model", saved.arrays))
        _set_moments(torch, optimizer, under("adam", saved.arrays))
        best = {name: array.copy() for name, array in under("best", saved.arrays).items()}
        done, losses, seconds = saved.about["state"]
    factor, due = _plateau_factor(torch, losses), time.monotonic() + CHECKPOINT_SECONDS
    for step, rows in islice(enumerate(batches(lengths, schedule.batch_size, seed)), done, schedule.steps):
        if progress:
            progress(step, schedule.steps, "steps")
        started = time.monotonic()
        torch.manual_seed(seed * 1_000_003 + step)
        for group in optimizer.param_groups:
            group["lr"] = schedule.rate(step) * factor * group["factor"]
        model.train()
        with _half_precision(torch):
            value = loss(rows)
        if not value.isfinite():
            raise AuditError(f"Training diverged at step {step + 1:,}. Lower --learning-rate.")
        value.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        model.eval()
        seconds += time.monotonic() - started
        if development_loss and (schedule.steps - step - 1) % math.ceil(schedule.steps / CHECKS) == 0:
            losses.append(development_loss())
            factor = _plateau_factor(torch, losses)
            best = weights_of(model) if losses[-1] == min(losses) else best
        if checkpoint and time.monotonic() > due:
            parts = {"model": weights_of(model), "adam": _moments_of(optimizer), "best": best}
            arrays = {key: a for name, part in parts.items() for key, a in prefixed(name, part).items()}
            checkpoint.save(arrays, {"state": [step + 1, losses, seconds]})
            due = time.monotonic() + CHECKPOINT_SECONDS
    if best:
        set_weights(model, best)
    return {
        "steps": schedule.steps,
        "epochs": schedule.steps / math.ceil(len(lengths) / schedule.batch_size),
        "seconds": seconds,
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "development_loss": min(losses, default=None),
    }
