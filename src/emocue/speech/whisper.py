"""Whisper on CTranslate2: language probabilities, tokens and token times from one encoder pass."""

import json
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emocue.core.errors import EmocueError, ModelError, require_extra, warn
from emocue.infra.cpu import count_usable_cores
from emocue.speech.conversion import list_language_ids, read_json
from emocue.speech.samples import SAMPLE_RATE, Samples
from emocue.speech.spans import normalise_level
from emocue.speech.whisper_files import SIZES, locate_whisper, read_vocabulary

logger = logging.getLogger(__name__)

DEFAULT_WHISPER = "small"

_STATE_SECONDS = 0.02
_LEVEL_DBFS = -23.0
_LANGUAGE_STRIDE = 4
"""Language identification attends to every n-th encoder state."""
_MEDIAN_FILTER_STATES = 7
_PUNCTUATED_PROMPT = ("<|startofprev|>", "ĠYes", ",", "ĠI", "Ġsee", ".", "ĠWhy", "?", "ĠGood", ".")
_MAX_TOKENS = 224
# Above these rates the decoder is looping. Some scripts take several tokens per letter.
_MAX_ENGLISH_TOKENS_PER_SECOND, _MAX_TOKENS_PER_SECOND, _EXTRA_TOKENS = 10, 40, 16


@dataclass(frozen=True, slots=True)
class Context:
    """How much of Whisper's input is computed."""

    seconds: float
    """The length to which a window is padded with silence."""
    max_speech_seconds: float
    """The longest window. A shortened context needs trailing silence, or the decoder loops."""
    stride: int
    """The decoder attends to every `stride`-th encoder state."""


FULL_CONTEXT = Context(seconds=30.0, max_speech_seconds=30.0, stride=1)
"""The input on which Whisper was trained."""
SHORT_CONTEXT = Context(seconds=15.0, max_speech_seconds=14.0, stride=2)
"""Half the CPU time per second of speech, because attention is quadratic in the context."""
_CPU_CONTEXTS_BY_WIDTH = {
    384: replace(SHORT_CONTEXT, stride=1),  # A stride saves little in tiny and base.
    512: replace(SHORT_CONTEXT, stride=1),
    768: SHORT_CONTEXT,
}
"""Larger models get `FULL_CONTEXT`, because their accuracy in a short one was not measured."""


@dataclass(frozen=True, slots=True, eq=False)
class Encoding:
    """The encoder's output for one window."""

    states: NDArray[np.float32]
    """[frames, width], after the context's stride."""
    stride: int
    seconds: float
    """The length of the window without its padding."""


@dataclass(frozen=True, slots=True)
class Hypothesis:
    """The decoder's output for one window."""

    tokens: list[str]
    """Byte-level BPE tokens."""
    token_times: list[float]
    """Seconds within the window: each token's start, and then the last token's end."""
    mean_log_probability: float
    no_speech_probability: float
    is_truncated: bool
    """Whether decoding reached the token limit before the end-of-text token."""


class Whisper:
    """A loaded model. Its methods may be called from `worker_count` threads at once.

    Args:
        name: A size, directory or hub id, as for `locate_whisper`.
        worker_count: The number of calls that run in parallel. They divide the cores equally.

    Attributes:
        context: The cheapest context that does not reduce this model's accuracy.
    """

    def __init__(self, name: str, worker_count: int = 1) -> None:
        require_extra("media", "faster_whisper", "ctranslate2")
        from ctranslate2 import get_cuda_device_count

        try:
            directory = locate_whisper(name)
            vocabulary = read_vocabulary(directory)
            for device in ("cuda", "cpu") if get_cuda_device_count() else ("cpu",):
                try:
                    self._model = _load_model(directory, vocabulary, device, worker_count)
                    self._compute_log_mel = _create_feature_extractor(self._model.n_mels)
                    width = self._encode_samples(np.zeros(SAMPLE_RATE // 10, np.float32)).shape[1]
                    break
                except RuntimeError as error:  # A driver may be installed without cuBLAS.
                    if device == "cpu":
                        raise
                    warn(f"Whisper runs on the CPU, because the GPU failed: {error}")
            self._end_id = vocabulary.index("<|endoftext|>")
            self._punctuated_prompt = [vocabulary.index(token) for token in _PUNCTUATED_PROMPT]
        except EmocueError:
            raise
        except Exception as error:  # Each file's parser has its own exception types.
            raise ModelError(
                f"'{name}' cannot be loaded as Whisper ({error}). Set `whisper` to a size "
                f"({', '.join(SIZES)}), or to the directory or hub id of a Whisper model."
            ) from error
        tags = enumerate(vocabulary[self._end_id :], self._end_id)
        self._tag_ids = {token.strip("<|>"): index for index, token in tags}
        contexts = _CPU_CONTEXTS_BY_WIDTH if self._model.device == "cpu" else {}
        self.context = contexts.get(width, FULL_CONTEXT)

    def encode_window(self, samples: Samples, context: Context) -> Encoding:
        """Run the encoder.

        Args:
            samples: Speech of at most `context.max_speech_seconds`.
            context: The padded length and the stride.
        """
        samples = samples[: round(context.seconds * SAMPLE_RATE)]  # Spans are rounded to samples.
        padding = (0, round(context.seconds * SAMPLE_RATE) - len(samples))
        states = self._encode_samples(np.pad(normalise_level(samples, _LEVEL_DBFS), padding))
        return Encoding(states[:: context.stride], context.stride, len(samples) / SAMPLE_RATE)

    def detect_language(self, encoding: Encoding) -> dict[str, float]:
        """Return the probability of each language code. It is empty for an English-only model."""
        if not self._model.is_multilingual:
            return {}
        states = encoding.states[:: _LANGUAGE_STRIDE // encoding.stride]
        [pairs] = self._model.detect_language(_create_view([states]))
        return {tag.strip("<|>"): probability for tag, probability in pairs}

    def decode_batch(
        self, encodings: Sequence[Encoding], language: str, punctuate: bool = False
    ) -> list[Hypothesis]:
        """Decode windows greedily, and time their tokens by cross-attention.

        Args:
            encodings: Windows of the same context.
            language: The code of their language.
            punctuate: Prompt English with punctuated text, which small models then imitate.
        """
        task = [language, "transcribe"] if self._model.is_multilingual else []
        prefix = [self._tag_ids[tag] for tag in ("startoftranscript", *task)]
        prompt = self._punctuated_prompt if punctuate and language == "en" else []
        rate = _MAX_ENGLISH_TOKENS_PER_SECOND if language == "en" else _MAX_TOKENS_PER_SECOND
        seconds = max(encoding.seconds for encoding in encodings)
        token_limit = min(_MAX_TOKENS, _EXTRA_TOKENS + math.ceil(rate * seconds))
        results = self._model.generate(
            _create_view([encoding.states for encoding in encodings]),
            [[*prompt, *prefix, self._tag_ids["notimestamps"]]] * len(encodings),
            beam_size=1,
            max_length=2 * token_limit,  # CTranslate2 generates at most half of this.
            suppress_blank=False,  # A window may have no words.
            # -1 is the model's list of symbols that describe sounds, such as brackets and notes.
            suppress_tokens=[-1, *range(self._end_id + 1, self._tag_ids["notimestamps"] + 1)],
            return_scores=True,
            return_no_speech_prob=True,
        )
        return [
            Hypothesis(
                result.sequences[0],
                self._align_tokens(encoding, prefix, result.sequences_ids[0]),
                result.scores[0] if result.sequences[0] else 0.0,
                result.no_speech_prob,
                is_truncated=len(result.sequences[0]) >= token_limit,
            )
            for encoding, result in zip(encodings, results, strict=True)
        ]

    def _encode_samples(self, samples: Samples) -> NDArray[np.float32]:
        from ctranslate2 import DataType

        features = _create_view([self._compute_log_mel(samples, padding=0)])
        states = self._model.encode(features, to_cpu=True).to(DataType.float32)
        return np.asarray(np.array(states)[0])

    def _align_tokens(self, encoding: Encoding, prefix: list[int], ids: list[int]) -> list[float]:
        if not ids:
            return [0.0]
        frame_seconds = _STATE_SECONDS * encoding.stride
        filter_width = _MEDIAN_FILTER_STATES // encoding.stride | 1
        frame_count = max(filter_width, round(encoding.seconds / frame_seconds))
        [result] = self._model.align(
            _create_view([encoding.states]),
            prefix,
            [ids],
            2 * frame_count,  # In mel frames, of which CTranslate2 assumes two per state.
            median_filter_width=filter_width,
        )
        token_indices, frame_indices = np.array(result.alignments).T
        firsts = np.searchsorted(token_indices, range(len(ids) + 1)).clip(
            max=len(frame_indices) - 1
        )
        return list((frame_indices[firsts] * frame_seconds).tolist())


@lru_cache(maxsize=2)
def load_whisper(name: str, worker_count: int) -> Whisper:
    """Return `Whisper(name, worker_count)`, which is loaded once for many recordings."""
    return Whisper(name, worker_count)


def _load_model(directory: Path, vocabulary: list[str], device: str, worker_count: int) -> Any:
    import ctranslate2

    thread_count = max(1, count_usable_cores() // worker_count)
    logger.info(
        "Loading Whisper from %s: int8 on %s, %d workers of %d threads.",
        *(directory, device, worker_count, thread_count),
    )
    files = None
    if not (config := read_json(directory / "config.json")).get("lang_ids"):
        # CTranslate2's converter writes none for a checkpoint without `lang_to_id`.
        config["lang_ids"] = list_language_ids(vocabulary)
        files = {
            "config.json": json.dumps(config).encode(),
            "vocabulary.json": json.dumps(vocabulary).encode(),
            "model.bin": (directory / "model.bin").read_bytes(),
        }
    return ctranslate2.models.Whisper(
        str(directory),
        device,
        compute_type="int8",
        inter_threads=worker_count,
        intra_threads=thread_count,
        files=files,
    )


def _create_feature_extractor(mel_bin_count: int) -> Any:
    from faster_whisper.feature_extractor import FeatureExtractor

    return FeatureExtractor(mel_bin_count)


def _create_view(arrays: Sequence[NDArray[np.float32]]) -> Any:
    from ctranslate2 import StorageView

    return StorageView.from_array(np.ascontiguousarray(np.stack(arrays), np.float32))
