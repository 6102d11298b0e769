import io
import stat
import subprocess
import sys

import pytest

from emocue.batch import predict_files
from emocue.core.errors import EmocueWarning, ModelError, OutputError
from emocue.pipeline.model import Model
from tests import toys
from tests.batch.samples import SUBTITLES, read_rows, write_calls, write_recorded_call
from tests.pipeline.languages import ENGLISH, FINNISH, build_routed_model, write_table


def test_directory_pairs_transcript_with_recording(base, tmp_path):
    recording = write_recorded_call(tmp_path)
    (tmp_path / "call.rttm").write_text("SPEAKER call 1 0 2 <NA> <NA> Ann <NA> <NA>\n")
    (tmp_path / "call.csv").write_text("frame, face_id, timestamp, confidence, success\n")
    (tmp_path / "call_of_details.txt").write_text("Input:call.wav\n")
    options = {"modalities": "text,audio"}
    expected = list(base.predict(tmp_path / "call.vtt", media=recording, **options))
    assert [turn.utterance.media.path for turn in expected] == [recording] * 2
    with pytest.warns(EmocueWarning, match="call.rttm"):
        assert list(base.predict(tmp_path, **options)) == expected
    with pytest.warns(EmocueWarning, match="call.rttm"):
        assert [list(result) for result in base.predict_many(tmp_path, **options)] == [expected]


def test_unread_files_of_a_call_are_named(base, tmp_path):
    write_recorded_call(tmp_path)
    (tmp_path / "call.txt").write_text("Ann: I love it!\n")
    with pytest.warns(EmocueWarning, match=r"call\.txt is the same call as call\.vtt"):
        assert len(base.predict(tmp_path)) == 2
    (tmp_path / "call.vtt").unlink()
    with pytest.warns(EmocueWarning, match=r"without call\.wav"):
        assert len(base.predict(tmp_path)) == 1


def test_bundled_files_get_the_same_results_as_alone(base, tmp_path):
    alone = [list(base.predict(file)) for file in sorted(write_calls(tmp_path, 3).iterdir())]
    assert [list(result) for result in base.predict_many(tmp_path)] == alone


def test_predict_many_does_not_read_ahead_in_an_iterator(base, tmp_path):
    files = iter(sorted(write_calls(tmp_path, 2).iterdir()))
    next(base.predict_many(files))
    assert next(files).name == "001.txt"


@pytest.mark.filterwarnings("ignore:The subtitles hold several")
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx", "vtt"])
def test_rerun_replaces_its_result_without_reading_it(base, tmp_path, suffix):
    for name in "ab":
        (tmp_path / f"{name}.vtt").write_text(SUBTITLES)
    output = tmp_path / f"all.{suffix}"
    assert [predict_files(tmp_path, output, model=base).inputs for _ in range(2)] == [2, 2]
    with pytest.raises(OutputError, match="destroy"):
        predict_files([tmp_path, output], output, model=base)


@pytest.mark.parametrize("name", ["call.vtt", "call.jsonl", "call.csv"])
def test_input_is_never_overwritten_even_if_skipped(tmp_path, name):
    write_recorded_call(tmp_path)
    (tmp_path / "call.jsonl").write_text('{"text": "Hi.", "emotion": "joy"}\n')
    (tmp_path / "call.csv").write_text("frame,timestamp,confidence,success\n")
    with pytest.raises(OutputError, match="destroy"):
        predict_files(tmp_path, tmp_path / name, overwrite=True)


def test_nothing_is_written_if_every_input_fails(base, tmp_path):
    inputs = [tmp_path / "a.txt", tmp_path / "b.txt"]
    done = toys.run_cli("predict", *inputs, "-o", tmp_path / "all.csv")
    assert (done.returncode, done.stderr.count("error:")) == (2, 2)
    assert not any(tmp_path.iterdir())
    stream = io.StringIO()
    assert len(predict_files(inputs, stream, format="csv", model=base).failures) == 2
    assert not stream.getvalue()


def test_model_error_stops_the_run(base, tmp_path):
    calls, broken = write_calls(tmp_path / "calls", 40), Model(base.checkpoint, "onnx", tmp_path)
    reports = []
    with pytest.raises(ModelError):
        predict_files(
            calls, tmp_path / "all.csv", model=broken, progress=lambda *r: reports.append(r)
        )
    assert [done for _, done, _ in reports] == [0]
    assert list(tmp_path.iterdir()) == [calls]


def test_untimed_conversation_is_refused_for_subtitles(base, tmp_path):
    calls = write_calls(tmp_path / "calls", 1)
    (calls / "timed.vtt").write_text(SUBTITLES)
    with pytest.raises(OutputError, match=r"all\.vtt: .*000\.txt has no times"):
        predict_files(calls, tmp_path / "all.vtt", model=base)
    assert list(tmp_path.iterdir()) == [calls]


def test_run_reports_one_task_that_completes(base, tmp_path):
    write_recorded_call(calls := write_calls(tmp_path / "calls", 2))
    reports, output = [], tmp_path / "all.jsonl"
    predict_files(calls, output, model=base, progress=lambda *report: reports.append(report))
    assert {(task.partition(":")[0], total) for task, _, total in reports} == {("Labelling", 3)}
    assert [done for _, done, _ in reports].index(3) == len(reports) - 1
    assert len(read_rows(output)) == 6


def test_missing_input_is_reported_without_heavy_imports(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "emocue", "predict", "missing.txt"]
    log = subprocess.run(
        [*command, "-o", tmp_path / "a.csv"], capture_output=True, text=True
    ).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "emocue.batch" in imported
    assert not imported & {"numpy", "tokenizers", "torch", "ray", "onnxruntime"}


@pytest.mark.parametrize("suffix", ["csv", "html"])
def test_edited_result_is_refused_before_the_work_unless_overwrite(base, tmp_path, suffix):
    calls = write_calls(tmp_path, 2)
    predict_files(calls, output := calls / f"all.{suffix}", model=base)
    output.write_bytes(edited := output.read_bytes().replace(b"Sorry", b"So sorry"))
    with pytest.raises(OutputError, match="`overwrite=True`"):
        predict_files(calls, output, model="missing")
    with pytest.raises(OutputError, match="`overwrite=True`"):
        base.predict(["Hi."]).save(output)
    assert output.read_bytes() == edited
    assert predict_files(calls, output, model=base, overwrite=True).inputs == 2
    assert output.read_bytes() != edited


@pytest.mark.parametrize("overwrite", [False, True])
def test_failing_rerun_does_not_replace_a_more_complete_result(base, tmp_path, overwrite):
    calls, output = write_calls(tmp_path / "calls", 2), tmp_path / "all.jsonl"
    predict_files(calls, output, model=base)
    (calls / "new.txt").touch()
    assert predict_files(calls, output, model=base).output == output  # No row is lost.
    (calls / "000.txt").write_bytes(b"")
    with pytest.warns(EmocueWarning, match=r"all\.jsonl is kept"):
        summary = predict_files(calls, output, model=base, overwrite=overwrite)
    assert summary.output == tmp_path / "all.partial.jsonl"
    assert (len(read_rows(output)), len(read_rows(summary.output))) == (4, 2)


def test_private_transcript_gives_a_private_result(base, tmp_path):
    calls = write_calls(tmp_path / "calls", 2)
    (calls / "001.txt").chmod(0o600)
    predict_files(calls, tmp_path / "all.csv", model=base)
    assert stat.S_IMODE((tmp_path / "all.csv").stat().st_mode) == 0o600


@pytest.mark.filterwarnings("ignore::emocue.EmocueWarning")
def test_report_lists_failures_skipped_files_and_warnings(base, tmp_path):
    calls = write_calls(tmp_path / "calls", 1)
    write_table(calls / "chats.csv", {"kept": ENGLISH, "foreign": FINNISH})
    (calls / "gaps.csv").write_text("conversation,text\n1,Hello there.\n,Goodbye now.\n")
    for name in ("empty.txt", "<photo>.png"):
        (calls / name).touch()
    summary = predict_files(calls, tmp_path / "all.html", model=build_routed_model(base))
    assert [notice.kind for notice in summary.notices] == ["error", "error", "skipped", "warning"]
    assert (summary.inputs, summary.failed_inputs) == (4, 2)
    page = (tmp_path / "all.html").read_text(encoding="utf-8")
    for expected in ("in Finnish", "empty.txt", "&lt;photo&gt;.png", "gaps.csv, line 3"):
        assert expected in page
