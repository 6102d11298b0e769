"""The public model, a facade over the pipeline."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Unpack

from emocue.core import arguments
from emocue.core.conversation import Conversation
from emocue.core.errors import SettingsError, record_warnings, warn
from emocue.core.labels import Labels
from emocue.core.prediction import Notice, Prediction
from emocue.core.progress import Progress, ignore_progress
from emocue.core.settings import Settings
from emocue.inference.batching import Floats
from emocue.inference.checkpoint import (
    BUNDLED,
    Checkpoint,
    Epoch,
    locate_checkpoint,
)
from emocue.inference.runtime import Runtime
from emocue.pipeline.backend import Backend
from emocue.pipeline.bundles import bundle_sources, predict_bundles
from emocue.pipeline.extraction import extract_features
from emocue.pipeline.inputs import expand_path
from emocue.pipeline.live import LiveSession
from emocue.pipeline.options import AudioOptions, PredictKeywords, PredictOptions
from emocue.pipeline.result import Result
from emocue.pipeline.routing import Router
from emocue.pipeline.sources import Source
from emocue.pipeline.stages import Pipeline
from emocue.readers.tables import frames

DEFAULT_MODELS = ("base", "multilingual")
"""The bundled models that are selected by language when no model is named, by preference."""


class Model:
    """Labels conversations. Get one from `emocue.load` or `emocue.train`.

    Encoders are loaded on the first prediction. The properties, `save` and `export` refer to
    `checkpoint`, even if other languages go to `fallbacks`.

    Args:
        checkpoint: The model's configuration and weights.
        runtime: A loaded runtime, or the name of the one to load.
        exported: A directory that holds the model's compiled graphs.
        fallbacks: The models for the languages that `checkpoint` does not read; see `Router`.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        runtime: Runtime | str | None = None,
        exported: Path | None = None,
        fallbacks: Sequence[Backend | Path] | None = None,
    ) -> None:
        self.checkpoint = checkpoint
        self.backend = Backend(checkpoint, runtime, exported)
        self.router = Router(self.backend, fallbacks)

    def __repr__(self) -> str:
        return (
            f"Model(network={self.settings.network!r}, modalities={self.modalities}, "
            f"emotions={self.labels.emotions})"
        )

    @property
    def runtime(self) -> Runtime:
        return self.backend.get_runtime()

    @property
    def labels(self) -> Labels:
        return Labels(self.checkpoint.config.labels)

    @property
    def modalities(self) -> tuple[str, ...]:
        return self.checkpoint.config.input_modalities

    @property
    def settings(self) -> Settings:
        return self.checkpoint.config.settings

    @property
    def history(self) -> tuple[Epoch, ...]:
        """Each training epoch's loss, dev scores and seconds."""
        return self.checkpoint.history

    def warm(self, progress: Progress = ignore_progress) -> None:
        """Load the text encoder now, so that the first prediction is as fast as later ones.

        Args:
            progress: Called with a task's name, the amount done and the total.
        """
        arguments.FUNCTION.check(progress=progress)
        self.backend.warm_up(progress)

    def predict(
        self,
        source: Source,
        *,
        progress: Progress = ignore_progress,
        **options: Unpack[PredictKeywords],
    ) -> Result:
        """Label each turn of a transcript, a recording, a directory, a DataFrame or a list.

        Args:
            source: A path; a pandas or Polars DataFrame; conversations; or turns, each a text, a
                (speaker, text) pair or a dict.
            progress: Called with a task's name, the amount done and the total.
            **options: `media`, `features`, `modalities`, `columns`, `speakers`, `rttm`,
                `speaker_model`, `whisper`, `explain`, `sentences` and `store`; see
                `PredictOptions`.
        """
        return self.run(source, PredictOptions.from_keywords(options), progress)

    def run(
        self, source: Source, options: PredictOptions, progress: Progress = ignore_progress
    ) -> Result:
        """Like `predict`, with the options as one object.

        Args:
            source: The input, as for `predict`.
            options: How to read and label it.
            progress: Called with a task's name, the amount done and the total.
        """
        arguments.FUNCTION.check(progress=progress)
        pipeline = Pipeline(self.router, options)
        source = _copy_if_frame(source)
        with record_warnings() as warnings:
            prepared = pipeline.prepare_source(source, progress)
            predictions = pipeline.predict_prepared(prepared.conversations, progress)
        return _build_result(source, options, predictions, prepared.failures, warnings)

    def predict_many(
        self,
        sources: Iterable[Source] | Source,
        *,
        ray: str | None = None,
        progress: Progress = ignore_progress,
        **options: Unpack[PredictKeywords],
    ) -> Iterator[Result]:
        """Lazily yield a result for each source, or for each call of a directory.

        Args:
            sources: Inputs as for `predict`, or one path.
            ray: The address of a Ray cluster that does the work.
            progress: Called with a task's name, the amount done and the total.
            **options: As for `predict`.
        """
        arguments.FUNCTION.check(progress=progress)
        arguments.TEXT.check_optional(ray=ray)
        pipeline = Pipeline(self.router, PredictOptions.from_keywords(options))
        with closing(predict_bundles(pipeline, _bundle_lazily(sources), ray, progress)) as bundles:
            for outcome in chain.from_iterable(bundles):
                outcome.emit_warnings()
                if outcome.error:
                    raise outcome.error
                yield _build_result(
                    outcome.source,
                    pipeline.options,
                    outcome.predictions,
                    outcome.failures,
                    outcome.warnings,
                )

    def embed(self, source: Source, **options: Unpack[PredictKeywords]) -> tuple[Floats, Floats]:
        """Return the network's input and its fused output, for each utterance with a modality.

        The rows are in the order of the conversations. All come from `checkpoint`, so that they
        are comparable, and a conversation in a language that it does not read has none.

        Args:
            source: The input, as for `predict`.
            **options: As for `predict`.
        """
        pipeline = Pipeline(Router(self.backend), PredictOptions.from_keywords(options))
        prepared = pipeline.prepare_source(source)
        for failure in prepared.failures:
            warn(failure)
        conversations = [one.model_input for one in prepared.conversations]
        return self.backend.compute_embeddings(conversations, pipeline.modalities)

    def live(
        self,
        *,
        sample_rate: int = AudioOptions.sample_rate,
        channels: int = AudioOptions.channels,
        speakers: int | None = None,
        speaker_model: str | Path | None = None,
        whisper: str | None = None,
    ) -> LiveSession:
        """Start a conversation that is labelled as its turns or its audio are pushed.

        Args:
            sample_rate: The samples per second of the audio for `LiveSession.push_audio`.
            channels: Its channels: 1, or 2 for a speaker on each.
            speakers: The largest number of speakers to distinguish in it.
            speaker_model: An ONNX speaker embedding model to use instead of the bundled one.
            whisper: The Whisper model that transcribes it.
        """
        audio_options = AudioOptions(
            sample_rate=sample_rate,
            channels=channels,
            speakers=speakers,
            speaker_model=speaker_model,
            whisper=whisper,
        )
        return LiveSession(self.router, audio_options=audio_options)

    def save(
        self, path: str | Path, *, overwrite: bool = False, progress: Progress = ignore_progress
    ) -> None:
        """Write a model directory, compiled so that it runs without PyTorch.

        Args:
            path: The directory to create.
            overwrite: Replace a model that is already there.
            progress: Called with a task's name, the amount done and the total.
        """
        from emocue.export.model_export import save_model

        arguments.FUNCTION.check(progress=progress)
        save_model(self.checkpoint, arguments.validate_path("path", path), overwrite, progress)

    def export(
        self, path: str | Path, *, overwrite: bool = False, progress: Progress = ignore_progress
    ) -> None:
        """Write a directory that `load` runs offline and without PyTorch, on any CPU.

        Args:
            path: The directory to create.
            overwrite: Replace a model that is already there.
            progress: Called with a task's name, the amount done and the total.
        """
        from emocue.export.model_export import export_model

        arguments.FUNCTION.check(progress=progress)
        directory = arguments.validate_path("path", path)
        export_model(self.checkpoint, directory, overwrite, self.backend.export_directory, progress)

    def prepare_inputs(
        self,
        conversations: list[Conversation],
        modalities: Collection[str],
        store: str | Path | None = None,
        progress: Progress = ignore_progress,
    ) -> list[Conversation]:
        """Run only the feature extraction stage; see `extraction.extract_features`."""
        return extract_features(conversations, self.backend, modalities, store, progress)

    def predict_conversations(
        self,
        conversations: Sequence[Conversation],
        modalities: Collection[str] | None = None,
        explain: bool = False,
        progress: Progress = ignore_progress,
    ) -> Iterator[Prediction]:
        """Run only the inference stage, without routing; see `Backend.predict_conversations`."""
        return self.backend.predict_conversations(conversations, modalities, explain, progress)


def load(
    name: str | Path | Sequence[str | Path] | None = None, runtime: str | None = None
) -> Model:
    """Open a model, or a set of models that are selected by each conversation's language.

    Args:
        name: A bundled model ("base", "large" or "multilingual"), a model directory or a
            hub id. With a list of them, a conversation goes to the first that reads its languages.
            The default is ["base", "multilingual"].
        runtime: "onnx" for the fast CPU graphs, "torch" for the fp32 reference, or "auto". The
            default is EMOCUE_RUNTIME, or else "auto".
    """
    arguments.TEXT.check_optional(runtime=runtime)
    if name is None:
        directories = [BUNDLED / one for one in DEFAULT_MODELS]
    else:
        names = [name] if isinstance(name, str) or not isinstance(name, Sequence) else name
        if not names:
            raise SettingsError("`name` is an empty list. Give at least one model.")
        for value in names:
            arguments.NAME.check(name=value)
        directories = list(map(locate_checkpoint, names))
    first = Backend.from_directory(directories[0], runtime)
    fallbacks = None if isinstance(name, str | PathLike) else [d.resolve() for d in directories[1:]]
    return Model(first.checkpoint, runtime, first.export_directory, fallbacks)


def coerce_model(model: Model | str | Path | None) -> Model:
    """Return `model` if it is loaded, and otherwise load it by its name."""
    if isinstance(model, Model):
        return model
    arguments.MODEL.check_optional(model=model)
    return load(model)


def _copy_if_frame(source: Source) -> Source:
    """A result keeps its DataFrame, so later changes to the caller's must not reach it."""
    return frames.wrap_frame(source).clone().to_native() if frames.is_frame(source) else source


def _bundle_lazily(sources: Iterable[Source] | Source) -> Iterator[list[Source]]:
    is_single = isinstance(sources, str | Mapping) or frames.is_frame(sources)
    items = sources if isinstance(sources, Iterable) and not is_single else [sources]
    expanded = (
        expand_path(item) if isinstance(item, str | Path) else [_copy_if_frame(item)]  # type: ignore[arg-type]
        for item in items
    )
    # An iterator's next source may arrive much later, so no bundle waits for it.
    parts = [chain.from_iterable(expanded)] if isinstance(items, Collection) else expanded
    return chain.from_iterable(map(bundle_sources, parts))


def _build_result(
    source: Source,
    options: PredictOptions,
    predictions: Iterable[Prediction],
    failures: Sequence[str],
    warnings: Iterable[str],
) -> Result:
    notices = [Notice("error", message) for message in failures]
    notices += (Notice("warning", message) for message in warnings)
    for failure in failures:
        warn(failure)
    frame = source if frames.is_frame(source) else None
    return Result(tuple(predictions), tuple(notices), frame, options)
