"""The paper's generator: a masked language model, tuned on annotated dialect, fills in replaceable words."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from audit.debias.utterances import OUTSIDE, Utterance
from audit.engine.options import Progress
from audit.errors import InputError
from audit.simd import Ints
from audit.training.loop import Schedule, fit
from audit.training.models import ModelFile
from audit.training.pretrained import libraries, padded, pretrained

LEAST_CHANCE = 0.15  # of masking a word, so that a small data set, with few near pairs, still gives variants
CANDIDATES = 30
_BATCH = 64


def replaceability(utterances: Sequence[Utterance]) -> Counter[tuple[str, str]]:
    """By intent and word: the pairs of utterances that differ in that word alone.

    Two utterances differ in one word when they are equal with that word cut out, so it groups by what is left.
    """
    groups: dict[tuple[Any, ...], Counter[str]] = defaultdict(Counter)
    for one in utterances:
        words = tuple(map(str.lower, one.tokens))
        for at, word in enumerate(words):
            groups[one.intent, words[:at], words[at + 1 :]][word] += 1
    found: Counter[tuple[str, str]] = Counter()
    for (intent, *_), fillers in groups.items():
        total = fillers.total()
        for word, count in fillers.items():
            found[intent, word] += count * (total - count)
    return +found


class Generator:
    """It reads [CLS] words [SEP] intent tags [SEP]. Each of these is one token, so dialect words can be written too."""

    def __init__(self, name: str, seeds: Sequence[Utterance], seed: int) -> None:
        self.torch = libraries()[0]
        self.torch.manual_seed(seed)
        self.seeds, self.tokenizer = seeds, pretrained("AutoTokenizer", name)
        self.model = pretrained("AutoModelForMaskedLM", name, dtype=self.torch.float32)
        if self.tokenizer.mask_token_id is None:
            raise InputError(f"{name} is not a masked language model.")
        size = self.model.get_input_embeddings().num_embeddings
        texts = sorted({text for one in seeds for text in (*one.tokens, *self._annotation(one))})
        pieces = self.tokenizer([f" {text.strip()}" for text in texts], add_special_tokens=False).input_ids
        whole = {
            text: ids[0]
            for text, ids in zip(texts, pieces, strict=True)
            if len(ids) == 1 and ids[0] != self.tokenizer.unk_token_id
        }
        added = {
            text: ids or [self.tokenizer.mask_token_id]
            for text, ids in zip(texts, pieces, strict=True)
            if text not in whole
        }
        self.ids = whole | {text: size + at for at, text in enumerate(added)}
        self.words = self._whole_words() | {at: text for text, at in self.ids.items()}
        table = self.model.resize_token_embeddings(size + len(added), mean_resizing=False).weight.data
        for text, ids in added.items():
            table[self.ids[text]] = table[ids].mean(0)

    @staticmethod
    def _annotation(utterance: Utterance) -> list[str]:
        """The leading space keeps a label apart from a word that reads the same."""
        return [f" {label}" for label in (utterance.intent, *utterance.tags)]

    def _whole_words(self) -> dict[int, str]:
        decoded = [
            text.strip() for text in self.tokenizer.batch_decode([[at] for at in range(len(self.tokenizer))])
        ]
        again = self.tokenizer([f" {text}" for text in decoded], add_special_tokens=False).input_ids
        return {at: text for at, text in enumerate(decoded) if again[at] == [at] and text.isalnum()}

    def _logits(self, rows: Sequence[tuple[Utterance, Sequence[int]]]) -> Any:
        """At the masked places of each utterance, in order."""
        marks, inputs = self.tokenizer, []
        for one, masked in rows:
            words = [
                marks.mask_token_id if at in masked else self.ids[word] for at, word in enumerate(one.tokens)
            ]
            labels = [self.ids[label] for label in self._annotation(one)]
            inputs.append(
                [
                    marks.cls_token_id,
                    *words,
                    marks.sep_token_id,
                    *labels[: 508 - len(words)],
                    marks.sep_token_id,
                ]
            )
        ids = padded(inputs, marks.pad_token_id)
        # The vocabulary projection costs as much as the encoder, and only the masked places need it.
        with self.model.get_output_embeddings().register_forward_pre_hook(
            lambda _, given: given[0][ids == marks.mask_token_id]
        ):
            return self.model(ids, attention_mask=ids != marks.pad_token_id).logits.float()

    def learn(
        self, schedule: Schedule, seed: int, checkpoint: ModelFile, progress: Progress | None
    ) -> dict[str, Any]:
        def loss(rows: Ints) -> Any:
            chosen = [self.seeds[row] for row in rows]
            masked = [
                (one, sorted(self.torch.randperm(len(one.tokens))[: len(one.tokens) // 5 + 1].tolist()))
                for one in chosen
            ]
            wanted = padded([[self.ids[one.tokens[at]] for one, places in masked for at in places]])[0]
            return self.torch.nn.functional.cross_entropy(self._logits(masked), wanted)

        lengths = [len(one.tokens) for one in self.seeds]
        return fit(self.model, lengths, loss, schedule, seed, checkpoint=checkpoint, progress=progress)

    def variants(self, training: Sequence[Utterance], rounds: int, seed: int) -> list[Utterance]:
        """In each round, one variant for each word that is masked."""
        rng, counts, most = np.random.default_rng(seed), replaceability(training), Counter[str]()
        for (intent, _), count in counts.items():
            most[intent] = max(most[intent], count)
        jobs = []
        for one in self.seeds:
            for at, word in enumerate(one.tokens):
                chance = LEAST_CHANCE + (1 - LEAST_CHANCE) * counts[one.intent, word.lower()] / (
                    most[one.intent] or 1
                )
                if any(map(str.isalnum, word)) and (times := int(rng.binomial(rounds, chance))):
                    jobs.append((one, at, times))
        roles, found = _Roles(training), []
        for batch in (jobs[at : at + _BATCH] for at in range(0, len(jobs), _BATCH)):
            with self.torch.inference_mode():
                best = self._logits([(one, [at]) for one, at, _ in batch]).topk(CANDIDATES)
            for (one, at, times), logits, ids in zip(
                batch, best.values.cpu().numpy(), best.indices.tolist(), strict=True
            ):
                words = [self.words.get(piece, "") for piece in ids]
                if fitting := [index for index, word in enumerate(words) if roles.fits(one, at, word)]:
                    drawn = (logits[fitting] + rng.gumbel(size=(times, len(fitting)))).argmax(axis=1)
                    found += [
                        dataclasses.replace(
                            one, tokens=(*one.tokens[:at], words[fitting[i]], *one.tokens[at + 1 :])
                        )
                        for i in drawn
                    ]
        return found


class _Roles:
    """Keeps the annotation true: a word known from training can only stand where training shows that it belongs."""

    def __init__(self, training: Sequence[Utterance]) -> None:
        self._intents: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for one in training:
            for word, tag in zip(one.tokens, one.tags, strict=True):
                self._intents[word.lower()][tag[2:]].add(one.intent)

    def fits(self, utterance: Utterance, at: int, word: str) -> bool:
        if not word[:1].isalnum() or word.lower() == utterance.tokens[at].lower():
            return False
        if word.lower() not in self._intents:
            return True
        intents = self._intents[word.lower()].get(utterance.tags[at][2:], set())
        return bool(intents) and (
            utterance.tags[at] != OUTSIDE or utterance.intent in intents or len(intents) > 3
        )
