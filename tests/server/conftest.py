import pytest

from tests.server.harness import ALLOWED_ORIGIN, TOKEN, run_server


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with run_server(tmp_path_factory.mktemp("server"), "--whisper", "tiny") as running:
        yield running
    assert "failed" not in running.read_log()


@pytest.fixture(scope="package")
def restricted(tmp_path_factory):
    """A server with a token, a limit of 1 MB and queues of two. Its client has the token."""
    options = ("--max-size", 1, "--queue", 2, "--allow-host", "Emotions.test")
    options += ("--allow-origin", f"{ALLOWED_ORIGIN}/")
    directory = tmp_path_factory.mktemp("restricted")
    with run_server(directory, *options, env={"EMOCUE_TOKEN": TOKEN}) as running:
        running.http.headers["Authorization"] = f"Bearer {TOKEN}"
        yield running
    assert "failed" not in running.read_log()


@pytest.fixture(scope="package")
def speech_pcm(shared):
    """Four seconds of a real call that end within an utterance, as 16 kHz mono 16-bit PCM."""
    import av

    with av.open(shared / "data/calls/sample.flac") as container:
        resampler = av.AudioResampler("s16", "mono", 16000)
        frames = (f for frame in container.decode(audio=0) for f in resampler.resample(frame))
        pcm = b"".join(frame.to_ndarray().tobytes() for frame in frames)
    return pcm[6 * 32000 : 10 * 32000]
