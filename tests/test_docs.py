"""The manual's examples run, and its commands, settings and links exist."""

import re
import shlex
import shutil
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

import emocue
from emocue.cli import build_command
from emocue.core.settings import Settings, validate_settings
from emocue.pipeline import backend
from emocue.training import presets
from tests import examples, toys
from tests.server.harness import run_server

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
CARDS = sorted(ROOT.glob("src/emocue/bundled/*/README.md"))


def list_examples(page):
    """Return a page's Python blocks and runnable commands in order, each with its language."""
    found = []
    for language, block in examples.list_code_blocks(page):
        if language == "python":
            found.append((language, block))
        elif language in ("sh", ""):
            commands = examples.list_commands(block)
            found += (("sh", line) for line in commands if not examples.NOT_RUNNABLE.search(line))
    return found


@pytest.fixture(scope="module")
def quick_models(base, tiny_encoder, tmp_path_factory):
    """Keep examples quick: load `base` once, and train a tiny encoder for one epoch, uncompiled."""
    tiny = {"encoder": str(tiny_encoder), "hidden": 8, "audio_encoder": "prosody"}
    resolve_settings, load_runtime = presets.resolve_settings, backend.load_runtime
    base_runtime, base_digest = base.runtime, base.checkpoint.compute_digest()

    @cache
    def train_start_model():
        path = tmp_path_factory.mktemp("start") / "model"
        emocue.train(toys.build_corpus(6)).save(path)
        return str(path)

    def resolve_tiny_settings(corpus, preset=None, settings=None):
        presets.get_preset_values(preset)
        requested = validate_settings(settings or {})
        own = {"start": train_start_model()} if requested.start else tiny
        network = {} if requested.start else {"network": requested.network}
        return resolve_settings(corpus, None, {**own, **network, "epochs": 1})

    def load_quick_runtime(checkpoint, choice, *arguments):
        if checkpoint.compute_digest() == base_digest:
            return base_runtime
        return load_runtime(checkpoint, choice if checkpoint.outline else "torch", *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(presets, "resolve_settings", resolve_tiny_settings)
        patch.setattr(backend, "load_runtime", load_quick_runtime)
        patch.setattr("emocue.export.model_export.can_compile", lambda: False)
        patch.setattr("emocue.media.streaming.DEFAULT_LIVE_WHISPER", "tiny")
        patch.setattr("emocue.media.recording.DEFAULT_WHISPER", "tiny")
        yield


@pytest.mark.filterwarnings("ignore::emocue.EmocueWarning")
@pytest.mark.parametrize("page", list(filter(list_examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, base, quick_models, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    examples.create_input("labelled.csv")
    scope = {"emocue": emocue, "model": base, "corpus": emocue.load_corpus("labelled.csv")}
    scope["__name__"] = "__main__"
    with ExitStack() as stack:

        @cache
        def start_server():
            (directory := tmp_path / "server").mkdir()
            server = stack.enter_context(run_server(directory, "--whisper", "tiny"))
            return f"127.0.0.1:{server.port}"

        for language, code in list_examples(page):
            if examples.SERVER_ADDRESS in code:
                code = code.replace(examples.SERVER_ADDRESS, start_server())
            elif code.startswith("curl "):
                continue  # It is for another host.
            if language == "python":
                examples.run_python(code, scope)
            else:
                examples.run_command(code, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_documented_options_exist(page):
    commands = build_command().commands
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    for line in re.findall(r"(?:^|`|bin/)emocue ([a-z]+[^`\n|]*)", text, re.M):
        name, *words = line.split("#")[0].split()
        if name in commands:
            known = {flag for p in commands[name].params for flag in (*p.opts, *p.secondary_opts)}
            flags = {w.split("=")[0] for w in shlex.split(" ".join(words)) if re.match(r"--?\w", w)}
            assert flags <= known | {"--help"}, line


@pytest.mark.parametrize("page", PAGES + CARDS, ids=lambda page: page.parent.name + page.name)
def test_links_resolve(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_every_setting_is_documented():
    page = (ROOT / "docs/training.md").read_text(encoding="utf-8")
    assert [name for name in Settings.model_fields if f"`{name}`" not in page] == []
