"""Hugging Face models that translate, transcribe or embed, on a GPU when there is one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from audit.errors import InputError, require
from audit.simd import Floats
from audit.training.pretrained import libraries, pretrained, pretrained_encoder


def embedder(name: str) -> Callable[[Sequence[str]], Floats]:
    """Unit vectors, from the mean over a sentence's tokens."""
    torch, _ = libraries()
    tokenizer, model = pretrained("AutoTokenizer", name), pretrained("AutoModel", name)
    known: dict[str, Any] = {}

    def embed(texts: Sequence[str]) -> Floats:
        new = sorted(set(texts) - known.keys(), key=lambda text: (len(text), text))
        for batch in (new[at : at + 64] for at in range(0, len(new), 64)):
            inputs = tokenizer(batch, padding=True, truncation=True, max_length=128, return_tensors="pt").to(
                model.device
            )
            with torch.inference_mode():
                sums = (model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]).sum(dim=1)
            known.update(zip(batch, torch.nn.functional.normalize(sums).float().cpu().numpy(), strict=True))
        return np.array([known[text] for text in texts], np.float64)

    return embed


class TokenEmbedder:
    """A unit vector for each token, from three quarters up the model: layer 9 of 12, as BERTScore has for BERT."""

    def __init__(self, name: str) -> None:
        self.layers = max(pretrained("AutoConfig", name).num_hidden_layers * 3 // 4, 1)
        self._tokenizer = pretrained("AutoTokenizer", name)
        self._model = pretrained_encoder(name, num_hidden_layers=self.layers)

    def __call__(self, texts: Sequence[str]) -> list[Floats]:
        torch, _ = libraries()
        inputs = self._tokenizer(
            list(texts), padding=True, truncation=True, max_length=512, return_tensors="pt"
        )
        sizes = inputs["attention_mask"].sum(dim=1).tolist()
        with torch.inference_mode():
            states = self._model(**inputs.to(self._model.device)).last_hidden_state
        vectors = torch.nn.functional.normalize(states.float(), dim=-1).cpu().numpy()
        return [own[:size] for own, size in zip(vectors, sizes, strict=True)]


def read_audio(path: str, rate: int) -> Any:
    """Mono samples at `rate`."""
    soundfile = require("soundfile", "models")
    try:
        samples, own = soundfile.read(path, dtype="float32", always_2d=True)
    except (OSError, RuntimeError) as error:
        raise InputError(f"Cannot read the audio {path}: {error}") from None
    mono = samples.mean(axis=1)
    return mono if rate == own else require("soxr", "models").resample(mono, own, rate)


@dataclass(frozen=True)
class Translator:
    """A sequence-to-sequence model. NLLB and M2M-100 need both languages, in their own codes."""

    name: str
    source_language: str | None = None
    language: str | None = None

    @cached_property
    def processor(self) -> Any:
        languages = {"src_lang": self.source_language, "tgt_lang": self.language}
        return pretrained("AutoTokenizer", self.name, **(languages if self.source_language else {}))

    @cached_property
    def model(self) -> Any:
        return pretrained("AutoModelForSeq2SeqLM", self.name)

    def __call__(self, texts: Sequence[str]) -> list[str]:
        tokenizer = self.processor
        inputs = tokenizer(list(texts), padding=True, return_tensors="pt").to(self.model.device)
        first = (
            {"forced_bos_token_id": tokenizer(text_target="").input_ids[0]} if self.source_language else {}
        )
        limit = 2 * inputs["input_ids"].shape[1] + 32
        ids = self.model.eval().generate(**inputs, **first, do_sample=False, max_new_tokens=limit)
        return list(tokenizer.batch_decode(ids, skip_special_tokens=True))

    def training_batch(self, texts: Sequence[str], references: Sequence[str]) -> dict[str, Any]:
        batch = self.processor(
            list(texts), text_target=list(references), padding=True, truncation=True, return_tensors="pt"
        )
        batch["labels"][batch["labels"] == self.processor.pad_token_id] = -100
        return dict(batch)


@dataclass(frozen=True)
class Transcriber:
    """Whisper, or a CTC model such as wav2vec2."""

    name: str
    language: str | None = None

    @cached_property
    def processor(self) -> Any:
        return pretrained("AutoProcessor", self.name)

    @cached_property
    def model(self) -> Any:
        writes = pretrained("AutoConfig", self.name).is_encoder_decoder
        return pretrained("AutoModelForSpeechSeq2Seq" if writes else "AutoModelForCTC", self.name)

    def _features(self, clips: list[Any]) -> Any:
        extractor = self.processor.feature_extractor
        fits_window = self.model.config.is_encoder_decoder and max(map(len, clips)) <= extractor.n_samples
        options = {"padding": "max_length" if fits_window else "longest", "truncation": False}
        masked = {"return_attention_mask": True} if self.model.config.is_encoder_decoder else {}
        return extractor(
            clips, sampling_rate=extractor.sampling_rate, return_tensors="pt", **options, **masked
        )

    def _clips(self, paths: Sequence[str]) -> list[Any]:
        return [read_audio(path, self.processor.feature_extractor.sampling_rate) for path in paths]

    def __call__(self, paths: Sequence[str]) -> list[str]:
        clips, model = self._clips(paths), self.model.eval()
        if model.config.is_encoder_decoder:
            inputs = self._features(clips).to(model.device, model.dtype)
            is_long = max(map(len, clips)) > self.processor.feature_extractor.n_samples
            ids = model.generate(**inputs, language=self.language, return_timestamps=is_long, do_sample=False)
            return list(self.processor.batch_decode(ids, skip_special_tokens=True))
        with libraries()[0].inference_mode():  # one at a time: some CTC models take padding for sound
            ids = [
                model(**self._features([clip]).to(model.device, model.dtype)).logits[0].argmax(-1).tolist()
                for clip in clips
            ]
        return [self.processor.tokenizer.decode(found) for found in ids]

    def training_batch(self, paths: Sequence[str], references: Sequence[str]) -> dict[str, Any]:
        tokenizer, writes = self.processor.tokenizer, self.model.config.is_encoder_decoder
        if writes:
            tokenizer.set_prefix_tokens(language=self.language, task=self.language and "transcribe")
        elif "a" not in tokenizer.get_vocab():
            references = [reference.upper() for reference in references]
        labels = tokenizer(list(references), padding=True, return_tensors="pt", return_attention_mask=True)
        ids = labels["input_ids"].masked_fill(labels["attention_mask"] == 0, -100)
        return {
            **self._features(self._clips(paths)),
            "labels": ids[:, 1:] if writes else ids,
        }  # Whisper adds the first itself
