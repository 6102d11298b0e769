"""Voice activity detection, transcription and diarization: samples in, segments out."""
