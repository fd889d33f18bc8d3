"""The paper's model: a bidirectional minGRU encoder and an attention decoder, here with a gate for copying."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from audit.normalizer.tokens import END, PAD
from audit.training.pretrained import padded

DROPOUT, SMOOTHING = 0.15, 0.05
_MARGIN = 2.0  # a hypothesis this far behind the best, in log-probability, is given up


def _scan(keep: Tensor, state: Tensor) -> None:
    """In place, state[t] += keep[t] * state[t - 1] for every t, in a logarithmic number of steps (Brent and Kung)."""
    if (pairs := len(state) // 2 * 2) == 0:
        return
    state[1::2].addcmul_(keep[1::2], state[:pairs:2])
    _scan(keep[1::2] * keep[:pairs:2], state[1::2])
    state[2::2].addcmul_(keep[2::2], state[1:-1:2])


class _Recurrence(torch.autograd.Function):
    """The scan's gradient is the same scan run backward, so nothing in between is kept."""

    @staticmethod
    def forward(context: Any, keep: Tensor, added: Tensor) -> Tensor:
        _scan(keep, state := added.clone())
        context.save_for_backward(keep, state)
        return state

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        keep, state = context.saved_tensors
        _scan(keep.roll(-1, 0).flip(0), flowing := gradient.flip(0))
        flowing = flowing.flip(0)
        to_keep = flowing * state.roll(1, 0)
        to_keep[0] = 0
        return to_keep, flowing


class MinGRU(nn.Module):
    """h[t] = (1 - z[t]) h[t - 1] + z[t] c[t] in both directions, where z and c depend on the input alone."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.gate, self.candidate = nn.Linear(inputs, 2 * hidden), nn.Linear(inputs, 2 * hidden)

    def forward(self, inputs: Tensor, present: Tensor) -> Tensor:
        """Time comes first. Padding closes the gate."""

        def turned(both: Tensor) -> Tensor:
            ahead, behind = both.chunk(2, -1)
            return torch.cat([ahead, behind.flip(0)], -1)

        gate = turned(self.gate(inputs).sigmoid() * present[..., None])
        return turned(_Recurrence.apply(1 - gate, gate * turned(self.candidate(inputs))))


class MinGRUEncoder(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(MinGRU(width, width // 2) for _ in range(layers))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(layers))

    def forward(self, states: Tensor, present: Tensor) -> Tensor:
        for layer, norm in zip(self.layers, self.norms, strict=True):
            states = states + layer(norm(states), present)
        return states


class GRUEncoder(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.gru = nn.GRU(width, width // 2, layers, bidirectional=True)

    def forward(self, states: Tensor, present: Tensor) -> Tensor:
        packed = nn.utils.rnn.pack_padded_sequence(states, present.sum(0).cpu(), enforce_sorted=False)
        return states + nn.utils.rnn.pad_packed_sequence(self.gru(packed)[0])[0]


_ENCODERS: dict[str, Any] = {"mingru": MinGRUEncoder, "gru": GRUEncoder}


class _Source(NamedTuple):
    ids: Tensor
    states: Tensor
    keys: Tensor
    penalty: Tensor  # on attention to padding


class Network(nn.Module):
    def __init__(self, vocabulary: int, encoder: str, layers: int, hidden: int) -> None:
        super().__init__()
        width = self.width = 2 * hidden
        self.embedding = nn.Embedding(vocabulary, width)
        self.encoder, self.norm = _ENCODERS[encoder](width, layers), nn.LayerNorm(width)
        self.key = nn.Linear(width, width, bias=False)
        self.cell = nn.GRUCell(2 * width, width)
        self.combine = nn.Linear(2 * width, width)
        self.output = nn.Linear(width, vocabulary + 1)  # the last unit is the gate
        self.dropout = nn.Dropout(DROPOUT)

    def encode(self, ids: Tensor) -> _Source:
        present = ids != PAD
        states = (
            self.norm(self.encoder(self.dropout(self.embedding(ids.T)), present.T))
            .transpose(0, 1)
            .contiguous()
        )
        return _Source(
            ids, states.float(), self.key(states).float() / math.sqrt(self.width), ~present[:, None] * -1e4
        )

    def _step(
        self, source: _Source, embedded: Tensor, state: Tensor, fed: Tensor, live: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """One step for each of a source's hypotheses, which lie along the second axis. `live` lists those that matter."""

        def through(layer: Any, *inputs: Tensor) -> Tensor:
            if live is None:
                return layer(*(part.flatten(0, 1) for part in inputs)).view(state.shape).float()
            return torch.zeros_like(state).index_put_(live, layer(*(part[live] for part in inputs)).float())

        state = through(self.cell, torch.cat([embedded, fed], -1), state)
        with torch.autocast(
            state.device.type, enabled=False
        ):  # half precision is slower for so thin a product
            attention = torch.baddbmm(source.penalty, state, source.keys.mT).softmax(-1)
            context = attention @ source.states
        return (
            state,
            self.dropout(through(lambda both: self.combine(both).tanh(), torch.cat([state, context], -1))),
            attention,
        )

    def _log_probabilities(self, source: _Source, fed: Tensor, attention: Tensor) -> Tensor:
        logits = self.output(fed).float()
        copied = logits[..., -1:].sigmoid()
        written = logits[..., :-1].softmax(-1) * (1 - copied)
        return (
            written.scatter_add(-1, source.ids[:, None].expand_as(attention), attention * copied) + 1e-9
        ).log()

    def loss(self, sources: Sequence[Sequence[int]], targets: Sequence[Sequence[int]]) -> Tensor:
        source, wanted = (
            self.encode(padded([[*ids, END] for ids in sources])),
            padded([[END, *ids, END] for ids in targets]),
        )
        state = fed = source.states.new_zeros(len(sources), 1, self.width)
        steps = []
        for embedded in self.dropout(self.embedding(wanted[:, :-1])).split(1, 1):
            state, fed, attention = self._step(source, embedded, state, fed)
            steps.append((fed, attention))
        found = self._log_probabilities(source, *(torch.cat(part, 1) for part in zip(*steps, strict=True)))
        return nn.functional.cross_entropy(
            found.flatten(0, 1), wanted[:, 1:].flatten(), ignore_index=PAD, label_smoothing=SMOOTHING
        )

    def decode(self, sources: Sequence[Sequence[int]], beam: int) -> list[list[tuple[list[int], float]]]:
        """Each source's hypotheses that came to an end, best first, with their log-probabilities."""
        found: list[list[tuple[list[int], float]]] = [[] for _ in sources]
        with torch.inference_mode():
            source = self.encode(padded([[*ids, END] for ids in sources]))
            rows = torch.arange(len(sources), device=source.ids.device)
            limits = 3 * (source.ids != PAD).sum(1, keepdim=True) + 16
            state = fed = source.states.new_zeros(len(rows), 1, self.width)
            scores, written = (
                source.states.new_zeros(len(rows), 1),
                source.ids.new_full((len(rows), 1, 1), END),
            )
            ended = scores.bool()
            while len(rows):
                live = (~ended).nonzero(as_tuple=True) if beam > 1 else None
                state, fed, attention = self._step(source, self.embedding(written[..., -1]), state, fed, live)
                step = self._log_probabilities(source, fed, attention).masked_fill_(
                    ended[..., None], -torch.inf
                )
                step[..., PAD] = torch.where(ended, 0, -torch.inf)
                options = (scores[..., None] + step).flatten(1)
                scores, chosen = options.topk(min(beam, options.shape[1]))
                parent = torch.arange(len(rows), device=rows.device)[:, None], chosen // step.shape[-1]
                token = chosen % step.shape[-1]
                state, fed, written = (
                    state[parent],
                    fed[parent],
                    torch.cat([written[parent], token[..., None]], -1),
                )
                ended = ended[parent] | (token == END)
                hopeless = (scores < scores[:, :1] - _MARGIN) | (~ended & (written.shape[-1] > limits[rows]))
                scores, ended = scores.masked_fill(hopeless, -torch.inf), ended | hopeless
                if 8 * (done := ended.all(1)).sum() >= len(rows):  # dropping rows copies the rest
                    parts = (part[done].tolist() for part in (rows, written[..., 1:], scores))
                    for row, *hypotheses in zip(*parts, strict=True):
                        found[row] = [
                            (ids[: ids.index(END)], score)
                            for ids, score in zip(*hypotheses, strict=True)
                            if score > -math.inf
                        ]
                    left = (~done).nonzero()[:, 0]
                    rows, state, fed, scores, written, ended, *own = (
                        part.index_select(0, left)
                        for part in (rows, state, fed, scores, written, ended, *source)
                    )
                    source = _Source(*own)
        return found
