"""The JSON output of speech-to-text services."""
