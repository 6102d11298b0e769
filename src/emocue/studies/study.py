"""A study file: the data, the seeds, and the variants to compare."""

import difflib
import itertools
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from emocue.core.errors import SettingsError
from emocue.core.settings import Count, ModalityName
from emocue.text.charset import decode_text

MAX_SEED_COUNT = 1000


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    features: dict[str, Path] = {}
    columns: dict[str, str] = {}
    layout: str | None = None


class ExtraEvaluation(_Section):
    """An additional evaluation of every run. Without `data` it uses the study's own."""

    data: Path | None = None
    split: Literal["train", "dev", "test"] | None = None
    modalities: Annotated[tuple[ModalityName, ...], Field(min_length=1)] | None = None
    style: str | None = None


@dataclass(frozen=True, slots=True)
class Variant:
    """One row of the tables."""

    name: str
    preset: str | None
    settings: Mapping[str, Any]
    family: str
    """The entry of `variants` that it comes from."""
    point: Mapping[str, Any]
    """Its value on each axis of the grid."""


class Study(_Section):
    name: Annotated[str, Field(pattern=r"^[^/\\]+$")] = "study"
    title: str | None = None
    data: tuple[Path, ...] = ()
    preset: str | None = None
    settings: dict[str, Any] = {}
    seeds: Annotated[tuple[Count, ...], Field(min_length=1)] = (0, 1, 2, 3, 4)
    variants: dict[str, dict[str, Any]] = {}
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    folds: Annotated[int, Field(ge=2)] | None = None
    fold_by: Literal["conversation", "speaker"] = "conversation"
    baseline: str | None = None
    evaluations: dict[str, ExtraEvaluation] = {}
    dev_only: bool = False
    best_test_epoch: bool = False
    keep_models: bool = False
    confusion: bool = True
    tsne: bool = False

    @field_validator("data", mode="before")
    @classmethod
    def _coerce_path_list(cls, data: object) -> object:
        return [data] if isinstance(data, str | Path) else data

    @field_validator("seeds", mode="before")
    @classmethod
    def _expand_seed_count(cls, seeds: object) -> object:
        if type(seeds) is int and seeds > MAX_SEED_COUNT:
            raise ValueError(f"a number counts the seeds; write [{seeds}] for that one seed")
        return range(seeds) if type(seeds) is int else seeds

    @field_validator("seeds")
    @classmethod
    def _reject_repeated_seeds(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a repeated seed would count one run twice")
        return seeds

    def list_variants(self) -> list[Variant]:
        """Every variant at every point of the grid."""
        return [
            self._build_variant(family, overrides, dict(zip(self.grid, values, strict=True)))
            for family, overrides in (self.variants or {"": {}}).items()
            for values in itertools.product(*self.grid.values())
        ]

    def _build_variant(
        self, family: str, overrides: Mapping[str, Any], point: Mapping[str, Any]
    ) -> Variant:
        # An axis such as "past,future" moves several settings together.
        grid_values = {
            key.strip(): value for axis, value in point.items() for key in axis.split(",")
        }
        settings = merge_layers(self.settings, overrides, grid_values)
        preset = settings.pop("preset", self.preset)
        name = ", ".join(filter(None, [family, format_grid_point(point)])) or self.name
        return Variant(name, None if preset is None else str(preset), settings, family, point)


def format_grid_point(point: Mapping[str, Any]) -> str:
    """Format the grid coordinates `point`, as in "depth=2, skip=true"."""

    def format_value(value: Any) -> str:
        if isinstance(value, list):
            return "+".join(map(format_value, value))
        return str(value).lower() if isinstance(value, bool) else str(value)

    return ", ".join(f"{axis}={format_value(value)}" for axis, value in point.items())


def merge_layers(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win. Tables are merged key by key, and "options.heads" sets a nested key."""
    result: dict[str, Any] = {}
    for key, value in itertools.chain.from_iterable(layer.items() for layer in layers):
        key, dot, inner = key.partition(".")
        value = {inner: value} if dot else value
        both = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = result[key] | value if both else value
    return result


def read_study(path: str | Path, **overrides: Any) -> Study:
    """Read and validate a study file.

    Args:
        path: The TOML file.
        **overrides: Replace its keys, or add to its `settings` and `features`.
    """
    path = Path(path).expanduser()
    values = merge_layers(_read_values(path, ()), overrides)
    try:
        study = Study(**{"name": path.stem, **values})
    except ValidationError as error:
        raise SettingsError(f"{path}: {_describe_error(error)}") from None
    if problem := next(_iterate_problems(study), None):
        raise SettingsError(f"{path}: {problem}")
    return study


def _read_values(path: Path, descendants: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in descendants:
        raise SettingsError(f"{path}: extends itself. Remove one 'extends'.")
    try:
        values = tomllib.loads(decode_text(path.read_bytes(), str(path)))
    except OSError as error:
        raise SettingsError(f"{path}: cannot be read: {error.strerror}. Name a study.") from error
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path}: is not valid TOML: {error}.") from error

    evaluations = values.get("evaluations")
    for section in (values, *(evaluations.values() if isinstance(evaluations, dict) else ())):
        if isinstance(section, dict):
            section.update(
                {k: _resolve_paths(section[k], path) for k in {"data", "features"} & {*section}}
            )
    if "extends" not in values:
        return values
    parent = _read_values(path.parent / str(values.pop("extends")), (*descendants, path.resolve()))
    replaced = {key: values[key] for key in ("variants", "grid") if key in values}
    return (
        merge_layers({key: value for key, value in parent.items() if key != "name"}, values)
        | replaced
    )


def _resolve_paths(value: Any, file: Path) -> Any:
    """Paths in a file are relative to that file."""
    if isinstance(value, dict):
        return {key: _resolve_paths(item, file) for key, item in value.items()}
    if isinstance(value, list):
        return [_resolve_paths(item, file) for item in value]
    return file.parent / Path(value).expanduser() if isinstance(value, str) else value


def _describe_error(error: ValidationError) -> str:
    problem = error.errors()[0]
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if problem["type"] != "extra_forbidden":
        return f"{key}={problem['input']!r}: {problem['msg'].removeprefix('Value error, ')}."
    known = list((Study if len(problem["loc"]) == 1 else ExtraEvaluation).model_fields)
    if matches := difflib.get_close_matches(str(problem["loc"][-1]), known, n=1, cutoff=0.75):
        return f"unknown key '{key}'. Did you mean '{matches[0]}'?"
    return f"unknown key '{key}'. The keys are {', '.join(known)}; settings go under [settings]."


def _iterate_problems(study: Study) -> Iterator[str]:
    rows = study.list_variants()
    names = [row.name for row in rows]
    if not study.data:
        yield 'names no data. Add data = "PATH", or give `data`.'
    if len(set(names)) < len(names):
        yield "the grid repeats a value. Remove the repeat."
    if study.baseline is not None and study.baseline not in names:
        yield f"the baseline '{study.baseline}' is none of {', '.join(map(repr, names))}."
    if any("seed" in row.settings for row in rows):
        yield "'seed' is set for a run. List the seeds in `seeds`."
    if "fold_by" in study.model_fields_set and not study.folds:
        yield "`fold_by` has no effect without `folds`. Give the number of folds."
    if study.evaluations.keys() & {"dev", "test"}:
        yield "an evaluation is named dev or test, which every study has already. Rename it."
    tested = [name for name, extra in study.evaluations.items() if extra.split == "test"]
    if study.dev_only and tested:
        yield f"the evaluation '{tested[0]}' scores test, but the study is dev only. Remove one."
