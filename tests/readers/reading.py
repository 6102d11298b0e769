"""Helpers for the readers' tests."""

import json

from emocue.readers import read_bytes


def read_utterances(content, name="talk.txt", **options):
    """Return the utterances in row order. Content other than text or bytes is encoded as JSON."""
    if not isinstance(content, str | bytes):
        content, name = json.dumps(content), "talk.json"
    data = content.encode() if isinstance(content, str) else content
    return sort_by_row(read_bytes(data, name, **options))


def sort_by_row(conversations):
    return sorted((u for c in conversations for u in c.utterances), key=lambda u: u.row)


def read_turns(*arguments, **options):
    return [(u.speaker, u.text) for u in read_utterances(*arguments, **options)]


def read_timed_turns(*arguments, **options):
    return [(u.speaker, u.start, u.end, u.text) for u in read_utterances(*arguments, **options)]
