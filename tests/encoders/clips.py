"""Synthetic recordings, and a shorthand for extracting features from them."""

import wave

import av
import numpy as np

from emocue.core.conversation import Clip, Conversation, Utterance
from emocue.core.encoder_spec import EncoderSpec
from emocue.encoders.extraction import extract
from emocue.vision.openface import ACTION_UNITS

RATE = 16_000
PROSODY = {"audio": EncoderSpec(name="prosody")}


def voice(seconds, pitch=150.0):
    """Return a harmonic tone whose amplitude is modulated at a syllable rate of 4 Hz."""
    time = np.arange(round(seconds * RATE)) / RATE
    tone = sum(np.sin(2 * np.pi * pitch * k * time) / k for k in range(1, 6))
    noise = np.random.default_rng(0).normal(0, 0.05, len(time))
    return 0.2 * (tone + noise) * (0.55 - 0.45 * np.cos(2 * np.pi * 4 * time))


def write_wav(path, *channels):
    with wave.open(str(path), "wb") as file:
        file.setparams((len(channels), 2, RATE, 0, "NONE", ""))
        file.writeframes((np.stack(channels, axis=1) * 32767).round().astype("<i2").tobytes())
    return path


def write_video(path, images, rate=25, rotation=0, mirrored=False):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=rate)
        codec = stream.codec_context
        codec.height, codec.width = images[0].shape[:2]
        codec.bit_rate = 4_000_000
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(image))))
        container.mux(stream.encode())
    return path


def build_conversation(*clips):
    media = [clip if clip is None or isinstance(clip, Clip) else Clip(clip) for clip in clips]
    return Conversation("talk", tuple(Utterance("Hello.", media=clip) for clip in media))


def extract_clips(*clips, specs=PROSODY, **options):
    """Return the one modality of `specs` for these clips or paths, or None if it is left out."""
    (modality,) = specs
    return extract([build_conversation(*clips)], specs, **options)[0].features.get(modality)


UNIT_OFFSETS = np.arange(17) / 100
OPENFACE_FRAMES = [(0.0, 0, 1, 1), (0.5, 0, 1, 2), (0.75, 0, 0, 0), (1.0, 0, 1, 4), (2.5, 0, 0, 0)]


def write_openface(path, frames=OPENFACE_FRAMES):
    """Frames are (time, face, success, level). The units are written in the reverse order."""
    head = ["frame", "face_id", "timestamp", "confidence", "success", "gaze_0_x"]
    lines = [[*head, *ACTION_UNITS[::-1], "AU01_c"]]
    for number, (time, face, success, level) in enumerate(frames, 1):
        lines.append([number, face, time, 0.98, success, 0.1, *(level + UNIT_OFFSETS)[::-1], 1])
    path.write_text("".join(", ".join(map(str, line)) + "\n" for line in lines))
    return path
