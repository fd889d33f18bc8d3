"""Fine-tuned encoders: the paper's dialect classifier, and its joint intent and slot model."""

import json
import threading
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from audit.corpus.batch import strings
from audit.debias.utterances import OUTSIDE, Utterance
from audit.debias.words import split_words
from audit.engine.options import Progress
from audit.errors import InputError, require
from audit.saved import Saved
from audit.simd import Bytes, Floats, Ints
from audit.training.loop import Schedule, fit, set_weights, weights_of
from audit.training.models import ModelFile, Parts, prefixed, under
from audit.training.pretrained import device, libraries, padded, pretrained, pretrained_encoder

_PREDICTED = 64  # texts in a batch
_MAX_PIECES, _WORD_PIECES = 510, 12


class _Encoded(nn.Module):
    """A pretrained encoder under heads. Its file holds its configuration and tokenizer, so it opens offline."""

    def __init__(self, encoder: Any, tokenizer: Any, heads: Any) -> None:
        super().__init__()
        self.encoder, self.tokenizer, self.heads = encoder, tokenizer, heads
        encoder.get_input_embeddings().requires_grad_(False)  # most rows would never get a gradient
        tokenizer.no_padding()
        tokenizer.no_truncation()

    @classmethod
    def start(cls, name: str, heads: Any, seed: int) -> Self:
        torch.manual_seed(seed)
        tokenizer = pretrained("AutoTokenizer", name).backend_tokenizer
        return cls(pretrained_encoder(name, dtype=torch.float32), tokenizer, heads).to(device())  # type: ignore[no-any-return]

    @classmethod
    def restore(cls, saved: Saved) -> Self:
        transformers = libraries()[1]
        encoder = transformers.AutoModel.from_config(
            transformers.AutoConfig.for_model(**saved.about["encoder"])
        )
        tokenizer = require("tokenizers", "models").Tokenizer.from_buffer(saved.arrays["tokenizer"].tobytes())
        return set_weights(cls(encoder, tokenizer, saved.about["heads"]), under("weights", saved.arrays))  # type: ignore[no-any-return]

    def parts(self) -> Parts:
        tokenizer = np.frombuffer(self.tokenizer.to_str().encode(), np.uint8)
        config = json.loads(self.encoder.config.to_json_string(use_diff=False)) | {"_name_or_path": ""}
        return prefixed("weights", weights_of(self)) | {"tokenizer": tokenizer}, {
            "encoder": config,
            "heads": self.heads,
        }

    def _states(self, ids: Sequence[Sequence[int]]) -> tuple[Tensor, Tensor]:
        """Each piece's state, and each text's mean."""
        mask = padded([[1] * len(row) for row in ids])
        states = self.encoder(
            padded(ids, self.encoder.config.pad_token_id or 0), attention_mask=mask
        ).last_hidden_state
        return states, (states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    def _head(self, outputs: int) -> Any:
        width = self.encoder.config.hidden_size
        return nn.Sequential(nn.Dropout(0.1), nn.Linear(width, 256), nn.GELU(), nn.Linear(256, outputs))


def _by_length(ids: Sequence[Sequence[int]]) -> list[Ints]:
    order = np.argsort([len(row) for row in ids], kind="stable")
    return [order[at : at + _PREDICTED] for at in range(0, len(order), _PREDICTED)]


class Classifier(_Encoded):
    """It reads the first 128 pieces of a text."""

    def __init__(self, encoder: Any, tokenizer: Any, heads: int) -> None:
        super().__init__(encoder, tokenizer, heads)
        tokenizer.enable_truncation(128)
        self.head, self._lock = self._head(heads), threading.Lock()

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        return [found.ids for found in self.tokenizer.encode_batch([text[:4000] for text in texts])]

    def learn(
        self,
        texts: Sequence[str],
        codes: Ints,
        schedule: Schedule,
        seed: int,
        checkpoint: ModelFile | None,
        progress: Progress | None,
    ) -> None:
        ids, truth = self._ids(texts), torch.tensor(codes, device=device())
        balance = 1 / truth.bincount()

        def loss(rows: Ints) -> Tensor:
            logits = self.head(self._states([ids[row] for row in rows])[1]).float()
            return nn.functional.cross_entropy(logits, truth[rows], balance)

        fit(self, list(map(len, ids)), loss, schedule, seed, checkpoint=checkpoint, progress=progress)

    def scores(self, data: Bytes, offsets: Ints) -> tuple[Floats, Ints, Ints]:
        ids, words = self._ids(strings(data, offsets).to_pylist()), np.diff(split_words(data, offsets).bounds)
        found = np.zeros((len(ids), self.heads))
        with self._lock, torch.inference_mode():
            for rows in _by_length(ids):
                found[rows] = self.head(self._states([ids[row] for row in rows])[1]).cpu().numpy()
        return found, words, words


class CRF(nn.Module):
    """A linear chain over slot tags, in which I-x can only follow B-x or I-x. The last row is the start."""

    def __init__(self, tags: Sequence[str]) -> None:
        super().__init__()
        self.transitions = nn.Parameter(torch.zeros(len(tags) + 1, len(tags)))
        barred = [[tag[0] == "I" and tag[2:] != before[2:] for tag in tags] for before in [*tags, OUTSIDE]]
        self.register_buffer("barred", torch.tensor(barred) * -1e4, persistent=False)

    def loss(self, emissions: Tensor, tags: Tensor, present: Tensor) -> Tensor:
        """Each sequence's negative log-probability."""
        moves = self.transitions + self.barred
        before = torch.cat([torch.full_like(tags[:, :1], -1), tags[:, :-1]], 1)
        right = ((emissions.gather(2, tags[..., None])[..., 0] + moves[before, tags]) * present).sum(1)
        total = moves[-1] + emissions[:, 0]
        for step in range(1, emissions.shape[1]):
            further = (total[..., None] + moves[:-1]).logsumexp(1) + emissions[:, step]
            total = torch.where(present[:, step, None], further, total)
        return total.logsumexp(1) - right

    def decode(self, emissions: Tensor, present: Tensor) -> list[list[int]]:
        moves, trail = self.transitions + self.barred, []
        best, stay = moves[-1] + emissions[:, 0], torch.arange(emissions.shape[2], device=emissions.device)
        for step in range(1, emissions.shape[1]):
            further, source = (best[..., None] + moves[:-1]).max(1)
            best = torch.where(present[:, step, None], further + emissions[:, step], best)
            trail.append(torch.where(present[:, step, None], source, stay))
        path = [best.argmax(1, keepdim=True)]
        for source in reversed(trail):
            path.append(source.gather(1, path[-1]))
        return [
            row[:size]
            for row, size in zip(torch.cat(path[::-1], 1).tolist(), present.sum(1).tolist(), strict=True)
        ]


def _well_formed(tags: Sequence[str]) -> list[str]:
    pairs = zip(tags, (OUTSIDE, *tags), strict=False)
    return [f"B{tag[1:]}" if tag[0] == "I" and tag[2:] != before[2:] else tag for tag, before in pairs]


class JointModel(_Encoded):
    """Two-layer heads for the intent and for each word's slot tag, with a CRF on the tags."""

    def __init__(self, encoder: Any, tokenizer: Any, heads: dict[str, list[str]]) -> None:
        super().__init__(encoder, tokenizer, heads)
        self.intent, self.slots = self._head(len(heads["intents"])), self._head(len(heads["tags"]))
        self.crf = CRF(heads["tags"])

    @staticmethod
    def heads_for(utterances: Sequence[Utterance]) -> dict[str, list[str]]:
        tags = {tag for one in utterances for tag in _well_formed(one.tags)}
        return {"intents": sorted({one.intent for one in utterances}), "tags": sorted(tags | {OUTSIDE})}

    def _pieces(self, utterance: Utterance) -> tuple[list[int], list[int]]:
        """Ids, and the place of each word's first piece. A word that the tokenizer drops takes the first place."""
        found, ids, first = self.tokenizer.encode(utterance.text), list[int](), dict[int, int]()
        ends = np.cumsum([len(token) + 1 for token in utterance.tokens])
        words = np.searchsorted(ends, [max(end - 1, 0) for _, end in found.offsets], "right").tolist()
        for piece, word, special in zip(found.ids, words, found.special_tokens_mask, strict=True):
            if special or len(ids) - first.setdefault(word, len(ids)) < _WORD_PIECES:
                ids.append(piece)
        if len(ids) > _MAX_PIECES:
            raise InputError(
                f"{utterance.place}: the utterance has over {_MAX_PIECES} word pieces. Split it."
            )
        return ids, [first.get(word, 0) for word in range(len(ends))]

    def forward(self, pieces: Sequence[tuple[list[int], list[int]]]) -> tuple[Tensor, Tensor, Tensor]:
        states, mean = self._states([ids for ids, _ in pieces])
        places = padded([first for _, first in pieces], -1)
        words = states[torch.arange(len(states), device=states.device)[:, None], places]
        return self.intent(mean).float(), self.slots(words).float(), places >= 0

    def learn(
        self, utterances: Sequence[Utterance], schedule: Schedule, seed: int, **how: Any
    ) -> dict[str, Any]:
        pieces, code = (
            [self._pieces(one) for one in utterances],
            {tag: at for at, tag in enumerate(self.heads["tags"])},
        )
        intents = torch.tensor(
            [self.heads["intents"].index(one.intent) for one in utterances], device=device()
        )
        tags = [[code[tag] for tag in _well_formed(one.tags)] for one in utterances]

        def loss(rows: Ints) -> Tensor:
            logits, emissions, present = self([pieces[row] for row in rows])
            slots = self.crf.loss(emissions, padded([tags[row] for row in rows]), present)
            return nn.functional.cross_entropy(logits, intents[rows]) + slots.mean() / 4

        return fit(self, [len(ids) for ids, _ in pieces], loss, schedule, seed, **how)

    def predict(self, utterances: Sequence[Utterance]) -> list[Utterance]:
        pieces, found = [self._pieces(one) for one in utterances], list(utterances)
        with torch.inference_mode():
            for rows in _by_length([ids for ids, _ in pieces]):
                logits, emissions, present = self([pieces[row] for row in rows])
                for row, intent, tags in zip(
                    rows, logits.argmax(1).tolist(), self.crf.decode(emissions, present), strict=True
                ):
                    named = tuple(self.heads["tags"][tag] for tag in tags)
                    found[row] = Utterance(found[row].tokens, named, self.heads["intents"][intent])
        return found
