from pathlib import Path

import pytest

from emocue.core.errors import SettingsError
from emocue.studies.plan import plan_study
from emocue.studies.study import read_study
from tests.corpora.files import pickle_fields, write_pickle
from tests.studies.data import write_study

SHIPPED = Path(__file__).resolve().parents[2] / "studies"
PAPERS = sorted([*SHIPPED.glob("graphsmile*.toml"), *SHIPPED.glob("tsgcl*.toml")])


def test_list_variants_covers_grid(tmp_path):
    text = '[variants]\nA = {}\nB = { preset = "x", hidden = 4 }\n[grid]\n"past,future" = [0, 2]'
    study = read_study(write_study(tmp_path, text), settings={"hidden": 16, "epochs": 1})
    rows = study.list_variants()
    assert [(r.name, r.preset, r.settings["hidden"], r.settings["future"]) for r in rows] == [
        ("A, past,future=0", None, 16, 0),
        ("A, past,future=2", None, 16, 2),
        ("B, past,future=0", "x", 4, 0),
        ("B, past,future=2", "x", 4, 2),
    ]
    assert {(row.settings["epochs"], row.settings["depth"]) for row in rows} == {(1, 1)}


def test_read_study_resolves_paths_relative_to_file(tmp_path):
    write_study(tmp_path, "[variants]\nOld = {}")
    child = tmp_path / "sub" / "child.toml"
    child.parent.mkdir()
    child.write_text('\ufeffextends = "../tiny.toml"\n[variants]\nNew = {}\n', encoding="utf-8")
    study = read_study(child, features={"audio": Path("mine.npy")})
    assert study.data[0].resolve() == tmp_path / "talks.csv"
    assert study.features["audio"] == Path("mine.npy")
    assert study.features["text"].resolve() == tmp_path / "text.npy"
    assert list(study.variants) == ["New"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = 3", "Did you mean 'seeds'"),
        ("epochs = 3", r"settings go under \[settings\]"),
        ("seeds = [1, 1]", "repeated seed"),
        ("seeds = 0", "seeds"),
        ('baseline = "Ful"\n[variants]\nFull = {}', "'Ful' is none of 'Full'"),
        ("[grid]\ndepth = 3", "grid.depth=3"),
        ("[grid]\ndepth = [3, 3]", "repeats a value"),
        ("[grid]\nseed = [1, 2]", "List the seeds"),
        ('dev_only = true\n[evaluations.x]\nsplit = "test"', "dev only"),
        ('extends = "tiny.toml"', "extends itself"),
        ("folds = 1", "folds=1"),
        ('fold_by = "speaker"', "without `folds`"),
        ("= 1", "not valid TOML"),
    ],
)
def test_read_study_reports_invalid_value(tmp_path, text, message):
    with pytest.raises(SettingsError, match=f"tiny.toml: .*{message}"):
        read_study(write_study(tmp_path, text))


@pytest.mark.parametrize("file", PAPERS, ids=lambda file: file.stem)
def test_paper_studies_are_valid_for_each_corpus(tmp_path, file):
    layouts = [pickle_fields(12, range(6)), pickle_fields(14, range(7))]
    if file.stem.startswith("graphsmile"):
        layouts += [pickle_fields(9, range(4), (1024, 100, 512)), pickle_fields(9, [-1.5, 2])]
    study = read_study(file)
    for fields in layouts:
        planned = plan_study(study, write_pickle(tmp_path / "x.pkl", fields), tmp_path)
        assert len(planned.list_pending()) == len(study.list_variants()) * len(study.seeds)


def test_meld_study_is_valid_for_public_tables(shared, tmp_path):
    study = read_study(SHIPPED / "meld.toml")
    plan = plan_study(study, shared / "data" / "meld", tmp_path)
    assert len(plan.list_pending()) == len(study.variants) * len(study.seeds)
