"""All the runs of a study on one corpus, validated before any training."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from emocue.core.conversation import Corpus
from emocue.core.errors import EmocueError, InputError, SettingsError
from emocue.core.settings import Settings
from emocue.corpora import load_corpus
from emocue.studies.digests import compute_key, hash_conversations, hash_settings
from emocue.studies.evaluation_sets import build_evaluation_sets
from emocue.studies.folds import build_folds
from emocue.studies.results import DEV, read_result
from emocue.studies.study import Study, Variant
from emocue.studies.trial import Trial, TrialData
from emocue.training import presets

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Plan:
    folds: Sequence[TrialData]
    """One entry, unless the study cross-validates."""
    variants: Sequence[Variant]
    trials: Mapping[str, Sequence[Trial]]
    """By the name of the variant."""

    @property
    def corpus_name(self) -> str:
        return self.folds[0].corpus.name

    def list_pending(self) -> list[Trial]:
        """Return each unfinished run once, however many variants have its settings."""
        distinct: dict[Path, Trial] = {}
        for trials in self.trials.values():
            for trial in trials:
                distinct.setdefault(trial.directory, trial)
        return [trial for trial in distinct.values() if not trial.is_finished]


def plan_study(study: Study, data: Path, output: Path) -> Plan:
    """List the runs of `study` on the corpus at `data`, with their results so far in `output`."""
    if not data.exists():
        raise InputError(f"{data}: no such file or directory. Name the study's data with `data`.")
    whole = load_corpus(data, features=study.features, columns=study.columns, layout=study.layout)
    folds = build_folds(whole, study.folds, study.fold_by, study.dev_only) if study.folds else []
    variants, fold_data = study.list_variants(), []
    trials: dict[str, list[Trial]] = {variant.name: [] for variant in variants}
    for index, fold in enumerate([*folds] or [None]):
        corpus = fold.assign_splits(whole) if fold else whole
        corpus = replace(corpus, conversations=corpus.train + corpus.dev)
        sets = build_evaluation_sets(study, whole, fold)
        fold_data.append(TrialData(corpus, sets))
        keys = {DEV: DEV} | {name: one.key for name, one in sets.items()}
        content = compute_key(hash_conversations(corpus.conversations), {**corpus.sentiments})
        if fold:  # Two speakers of one conversation give their folds the same training data.
            content = compute_key(content, index)
        for variant in variants:
            settings, settings_key = _resolve_variant(variant, corpus)
            for seed in study.seeds:
                directory = output.resolve() / "runs" / compute_key(content, settings_key, seed)
                is_projected = study.tsne and seed == study.seeds[0] and not index
                trial = Trial(
                    name=f"{variant.name}, seed {seed}" + f", fold {index + 1}" * bool(fold),
                    settings=settings.model_copy(update={"seed": seed}),
                    directory=directory,
                    keys=keys,
                    fold=index,
                    keep_model=study.keep_models,
                    best_epoch_on="test" if study.best_test_epoch and "test" in sets else None,
                    project_on=("test" if "test" in sets else DEV) if is_projected else None,
                    previous=read_result(directory),
                )
                trials[variant.name].append(trial)
    plan = Plan(fold_data, variants, trials)
    logger.info("%s: %d runs are pending.", whole.name, len(plan.list_pending()))
    return plan


def _resolve_variant(variant: Variant, corpus: Corpus) -> tuple[Settings, str]:
    preset = variant.preset.replace("{corpus}", corpus.name) if variant.preset else None
    try:
        settings = presets.resolve_settings(corpus, preset, variant.settings)
        return settings, hash_settings(settings)
    except EmocueError as error:
        remedy = " Name one with `preset`." if preset and preset not in presets.PRESETS else ""
        raise SettingsError(f"Variant '{variant.name}': {error}{remedy}") from error
