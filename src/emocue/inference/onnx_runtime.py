"""Running a model's graphs, with neither torch nor transformers."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from emocue.inference import graph_files
from emocue.inference.batching import CollatedBatch, Floats
from emocue.infra.cpu import count_usable_cores
from emocue.infra.onnx import create_session
from emocue.text.windows import Window, Windower

_MAX_THREADS_PER_WINDOW = 4
"""One window's matrix products are too small to keep more threads busy."""


class OnnxRuntime:
    """Runs one window or one conversation per graph call, so no result depends on its batch.

    It is thread-safe.

    Args:
        directory: Holds the graph files.
        cuda: Run the text encoder on the GPU. Its graph should then be the fp32 one.
    """

    batch_rows = 1024  # Rows are batched only so that every core has windows to encode.

    def __init__(self, directory: Path, cuda: bool = False) -> None:
        self.directory, self.cuda = directory, cuda
        self.manifest = graph_files.read_verified_manifest(directory)
        self.reach = self.manifest.reach
        self._network = create_session(directory / graph_files.NETWORK, threads=1)
        self.windower = None
        if encoder := self.manifest.encoder:
            tokenizer = Tokenizer.from_file(str(directory / graph_files.TOKENIZER))
            self.windower = Windower(tokenizer, encoder.window_tokens, encoder.context)
        self._sessions: dict[int, Any] = {}
        self._active_calls = 0
        self._lock = threading.Lock()

    def encode_text(self, windows: Sequence[Window], rows: int) -> Floats:
        with self._acquire_encoder(len(windows)) as session:
            return encode_windows(session, windows, rows)

    def run_network(self, packed: CollatedBatch) -> tuple[Floats, Floats, Floats]:
        inputs = build_network_inputs(packed)

        def run_conversation(span: tuple[int, int]) -> Any:
            return self._network.run(None, {n: rows[slice(*span)] for n, rows in inputs.items()})

        boundaries = [*np.flatnonzero(packed.position == 0).tolist(), len(packed)]
        outputs = map_in_threads(run_conversation, list(pairwise(boundaries)))
        emotion, sentiment, shift = map(np.concatenate, zip(*outputs, strict=True))
        return emotion, sentiment, shift

    @contextmanager
    def _acquire_encoder(self, window_count: int) -> Iterator[Any]:
        """Many windows get one thread each, and a single window gets several, with equal results.

        A session's thread count is fixed, so there can be two sessions. Most processes need one.
        """
        with self._lock:
            is_single = window_count <= 1 and not self._active_calls and not self.cuda
            threads = min(count_usable_cores(), _MAX_THREADS_PER_WINDOW) if is_single else 1
            if self._sessions and not self.directory.exists():  # The cache has been cleared.
                threads = min(self._sessions)
            if threads not in self._sessions:
                self._sessions[threads] = create_session(
                    self.directory / graph_files.ENCODER,
                    threads,
                    unsigned=_detect_overflow(self.directory / graph_files.OVERFLOW_PROBE),
                    cuda=self.cuda,
                )
            self._active_calls += 1
        try:
            yield self._sessions[threads]
        finally:
            with self._lock:
                self._active_calls -= 1


def encode_windows(session: Any, windows: Sequence[Window], rows: int) -> Floats:
    """Return the [rows, width] text features that an encoder `session` computes from `windows`."""

    def encode_window(window: Window) -> tuple[NDArray[np.int64], Floats]:
        indices, pooling = window.build_pooling_matrix()
        return indices, session.run(None, {"ids": window.ids, "pooling": pooling})[0]

    features = np.zeros((rows, session.get_outputs()[0].shape[1]), dtype=np.float32)
    longest_first = sorted(windows, key=lambda window: -len(window.ids))  # Threads end together.
    for indices, values in map_in_threads(encode_window, longest_first):
        features[indices] += values
    return features


def build_network_inputs(packed: CollatedBatch) -> dict[str, NDArray[Any]]:
    """Return the network graph's inputs, by name."""
    present = {f"{name}_present": flags for name, flags in packed.present.items()}
    return {**packed.features, **present, "speaker": packed.speaker}


def map_in_threads[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map on a thread per core. Each call has its own pool, so a long one blocks no short one."""
    thread_count = min(count_usable_cores(), len(items))
    if thread_count < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(thread_count) as pool:
        return list(pool.map(function, items))


def _detect_overflow(probe: Path) -> bool:
    """Return whether this processor saturates on the weights of a format 1 export."""
    if not probe.exists():
        return False
    [sums] = create_session(probe, threads=1).run(None, {"x": np.full((8, 64), 255, np.uint8)})
    return bool((sums != 64 * 255 * 127).any())
