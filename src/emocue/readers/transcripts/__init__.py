"""Plain-text and Word transcripts."""
