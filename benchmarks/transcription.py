"""Speed, word error rate, live delay and memory of transcription.

    python -m benchmarks.transcription {speed,words,live,memory} DATA [--whisper SIZE]

DATA holds calls/ (pyannote's sample, dev00 and dev01); the long recordings repeat those three.
For `words`, and optionally for `speed`, DATA is the data/ directory of the Harper Valley Bank
corpus, whose calls have human transcripts. The peer is faster-whisper in int8 with the same
weights, in its fastest mode: greedy, batched, with its VAD and without timestamps.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from emocue.infra.cpu import count_usable_cores
from emocue.infra.hub import locate_model
from emocue.media.recording import transcribe
from emocue.media.streaming import StreamTranscriber
from emocue.speech.samples import SAMPLE_RATE
from emocue.speech.whisper import DEFAULT_WHISPER
from emocue.speech.whisper_files import locate_whisper
from tests.media.scoring import compute_word_recall, read_stm_text
from tests.media.signals import read_audio, write_audio

PEER_SCRIPT = """
import sys, wave, numpy
from faster_whisper import BatchedInferencePipeline, WhisperModel
with wave.open(sys.argv[2]) as file:  # Its own decoder does not support PyAV 19.
    samples = numpy.frombuffer(file.readframes(-1), "<i2").astype("f") / 32768
model = WhisperModel(sys.argv[1], "cpu", compute_type="int8", cpu_threads=int(sys.argv[3]))
segments, _ = BatchedInferencePipeline(model).transcribe(samples, beam_size=1, batch_size=8)
print(*(segment.text for segment in segments))
"""
DIGIT_NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
FILLERS = {"ah", "hmm", "mhm", "mm", "uh", "um"}
SPELLINGS = {"ok": "okay", "alright": "all right", "checkbook": "check book"}
CHUNK_SAMPLES = SAMPLE_RATE // 10


def measure_speed(options, directory):
    """Time the whole `emocue predict` command against the peer's words alone."""
    samples, reference = build_recording(options)
    path, output = write_audio(directory / "calls.wav", samples), directory / "result.jsonl"
    size = options.whisper or DEFAULT_WHISPER
    command = ["-m", "emocue", "predict", "--whisper", size, "--overwrite", "-o", output]
    locate_whisper(size)
    excerpt = write_audio(directory / "excerpt.wav", samples[: 10 * SAMPLE_RATE])
    run_python(*command, excerpt, "--whisper", "tiny")  # Fills the caches of the other models.
    _, *times = run_python(*command, path)
    text = " ".join(json.loads(line)["text"] or "" for line in output.read_text().splitlines())
    print(f"{len(samples) / SAMPLE_RATE:.0f} s of calls, whisper-{size}")
    print_run("emocue predict", text, *times, reference)
    peer_text, *peer_times = run_peer(size, path, directory)
    print_run("faster-whisper", peer_text, *peer_times, reference)
    print(f"speed against the peer: {peer_times[0] / times[0]:.2f}x")


def measure_words(options, directory):
    """Compare the word error rates on calls mixed to one channel."""
    samples, reference = join_harper_valley_calls(options.data, options.minutes)
    path, size = write_audio(directory / "calls.wav", samples), options.whisper or DEFAULT_WHISPER
    utterances = transcribe(path, whisper=size, speakers=1).utterances
    texts = {
        "emocue": " ".join(utterance.text for utterance in utterances),
        "faster-whisper": run_peer(size, path, directory)[0],
    }
    for name, text in texts.items():
        print(f"{name}: word error rate {compute_word_error_rate(reference, text):.1%}")


def measure_live(options, _):
    """Push the sample call at the pace of speech. The delay excludes the emotion model."""
    samples = read_audio(options.data / "calls/sample.flac")
    transcriber = StreamTranscriber(whisper=options.whisper)
    utterances, delays, start_time = [], [], time.perf_counter()
    for first in range(0, len(samples) + CHUNK_SAMPLES, CHUNK_SAMPLES):
        chunk = samples[first : first + CHUNK_SAMPLES]
        time.sleep(max(0, start_time + (first + len(chunk)) / SAMPLE_RATE - time.perf_counter()))
        for result in transcriber.push_audio(chunk) if len(chunk) else transcriber.finish_audio():
            utterances.append(result.utterance)
            delays.append(time.perf_counter() - start_time - result.utterance.end)
    recall = compute_word_recall(read_stm_text(options.data / "calls/sample.stm"), utterances)
    print(
        f"{recall:.0%} of the words, {len({each.speaker for each in utterances})} speakers, "
        f"delay: median {statistics.median(delays):.1f} s, maximum {max(delays):.1f} s"
    )


def measure_memory(options, _):
    """Stream the calls without waiting, and print the memory and the time of each minute."""
    samples, transcriber = read_calls(options.data), StreamTranscriber(whisper=options.whisper)
    for minute in range(round(options.minutes)):
        start_time = time.perf_counter()
        indices = np.arange(minute * 60 * SAMPLE_RATE, (minute + 1) * 60 * SAMPLE_RATE)
        for chunk in np.split(samples.take(indices, mode="wrap"), 30):
            transcriber.push_audio(chunk)
        megabytes = psutil.Process().memory_info().rss / 1e6
        print(f"minute {minute + 1}: {megabytes:.0f} MB, {time.perf_counter() - start_time:.1f} s")


def build_recording(options):
    """Return the samples, and their reference text if there is one."""
    if (options.data / "transcript").is_dir():
        return join_harper_valley_calls(options.data, options.minutes)
    return np.resize(read_calls(options.data), round(options.minutes * 60 * SAMPLE_RATE)), None


def read_calls(data):
    names = ("sample", "dev00", "dev01")
    return np.concatenate([read_audio(data / f"calls/{name}.flac") for name in names])


def join_harper_valley_calls(data, minutes):
    """Use ids from 'e', on which no setting was chosen."""
    calls, texts = [], []
    for path in sorted(data.glob("transcript/e*.json")):
        rows = sorted(json.loads(path.read_text()), key=lambda row: row["offset_ms"])
        # A side's file may start after the call does.
        delays = {row["speaker_role"]: max(0, row["offset_ms"] - row["start_ms"]) for row in rows}
        sides = [
            np.pad(
                read_audio(data / f"audio/{role}/{path.stem}.wav"), (delay * SAMPLE_RATE // 1000, 0)
            )
            for role, delay in delays.items()
        ]
        length = max(map(len, sides))
        calls.append(sum(np.pad(side, (0, length - len(side))) for side in sides) / 2)
        texts += [row["human_transcript"] for row in rows]
        if sum(map(len, calls)) >= minutes * 60 * SAMPLE_RATE:
            break
    return np.concatenate(calls), " ".join(texts)


def run_peer(size, path, directory):
    model = shutil.copytree(locate_whisper(size), directory / "peer")
    for name in ("tokenizer.json", "preprocessor_config.json"):
        shutil.copy(locate_model(f"openai/whisper-{size}") / name, model)
    return run_python("-c", PEER_SCRIPT, model, path, count_usable_cores())


def run_python(*arguments):
    """Return the standard output, the wall seconds and the CPU seconds."""
    before = os.times()
    output = subprocess.check_output([sys.executable, *map(str, arguments)], text=True)
    after = os.times()
    return output, after.elapsed - before.elapsed, sum(after[2:4]) - sum(before[2:4])


def print_run(name, text, wall_seconds, cpu_seconds, reference):
    line = f"{name}: {wall_seconds:.1f} s, {cpu_seconds:.1f} s of CPU, {len(text.split())} words"
    if reference:
        line += f", word error rate {compute_word_error_rate(reference, text):.1%}"
    print(line, flush=True)


def normalize_words(text):
    """Drop noise tags, partial words and fillers, and spell out each digit."""
    text = re.sub(r"\[.*?\]|<.*?>|\S*~", "", text.lower())
    text = re.sub(r"\d", lambda match: f" {DIGIT_NAMES[int(match[0])]} ", text)
    words = (word for word in re.findall(r"[a-z']+", text) if word not in FILLERS)
    return " ".join(SPELLINGS.get(word, word) for word in words).split()


def compute_word_error_rate(reference, text):
    expected, actual = normalize_words(reference), np.array(normalize_words(text), object)
    distances = columns = np.arange(len(actual) + 1)
    for row, word in enumerate(expected, 1):
        costs = np.r_[row, np.minimum(distances[1:] + 1, distances[:-1] + (actual != word))]
        distances = np.minimum.accumulate(costs - columns) + columns
    return distances[-1] / len(expected)


if __name__ == "__main__":
    parts = {
        "speed": measure_speed,
        "words": measure_words,
        "live": measure_live,
        "memory": measure_memory,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path)
    parser.add_argument("--whisper")
    parser.add_argument("--minutes", type=float, default=4, help="the length of the recording")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        parts[arguments.part](arguments, Path(temporary))
