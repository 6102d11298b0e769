"""The locations of the bundled voice and speaker weights."""

from pathlib import Path

VOICE_DIRECTORY = Path(__file__).parent.parent / "bundled" / "voice"
ENCODER_WEIGHTS = VOICE_DIRECTORY / "encoder.safetensors"
CLASSIFIER_WEIGHTS = VOICE_DIRECTORY / "classifier.safetensors"
SPEAKER_WEIGHTS = VOICE_DIRECTORY / "speaker.safetensors"
