import json

import pytest

from emocue.core.errors import InputError
from emocue.readers import read_bytes
from tests.readers.reading import read_timed_turns, read_turns, read_utterances

LEFT = [("I", 0, 1), ("waited.", 1, 2)]
RIGHT = [("Sorry.", 0.5, 1.5)]


def build_aws_items(words):
    items = []
    for text, start, end in words:
        times = {"start_time": str(start), "end_time": str(end)}
        items.append(
            {"type": "pronunciation", "alternatives": [{"content": text.strip(".")}]} | times
        )
        items += [{"type": "punctuation", "alternatives": [{"content": "."}]}] * text.count(".")
    return items


def build_deepgram_channel(words):
    items = [{"word": text, "start": start, "end": end, "speaker": 0} for text, start, end in words]
    return {"alternatives": [{"words": items}]}


def build_assemblyai_words(words, channel):
    return [
        {"text": text, "start": int(a * 1000), "end": int(b * 1000), "confidence": 1}
        | {"channel": channel, "speaker": channel}
        for text, a, b in words
    ]


AWS_CHANNELS = [
    {"channel_label": "ch_0", "items": build_aws_items(LEFT)},
    {"channel_label": "ch_1", "items": build_aws_items(RIGHT)},
]
MIXED_WORDS = sorted(
    build_assemblyai_words(LEFT, "1") + build_assemblyai_words(RIGHT, "2"), key=lambda w: w["start"]
)


@pytest.mark.parametrize(
    ("root", "left", "right"),
    [
        ({"results": {"items": [], "channel_labels": {"channels": AWS_CHANNELS}}}, "ch_0", "ch_1"),
        (
            {
                "results": {
                    "channels": [build_deepgram_channel(LEFT), build_deepgram_channel(RIGHT)]
                }
            },
            "Channel 0",
            "Channel 1",
        ),
        ({"words": MIXED_WORDS, "utterances": None}, "Channel 1", "Channel 2"),
    ],
)
def test_overlapping_channel_does_not_split_sentence(root, left, right):
    assert read_timed_turns(root) == [(left, 0, 2, "I waited."), (right, 0.5, 1.5, "Sorry.")]


PARTS = [{"word": " Well", "start": 1, "end": 1.5}, {"word": "-known.", "start": 1.5, "end": 2}]


@pytest.mark.parametrize(
    "root",
    [
        {"segments": [{"text": " Well-known.", "start": 0, "end": 9, "words": PARTS}]},
        {"segments": [{"text": " Well-known.", "start": 1, "end": 2, "words": PARTS[:1]}]},
        {"text": "Well-known.", "chunks": [{"text": " Well-known.", "timestamp": [1, 2]}]},
        {"transcription": [{"text": " Well-known.", "offsets": {"from": 1000, "to": 2000}}]},
        {"segments": [{"body": "Well-known.", "startTime": 1, "endTime": 2}]},
        {
            "Transcript": [
                {"Content": "Well-known.", "BeginOffsetMillis": 1e3, "EndOffsetMillis": 2e3}
            ]
        },
    ],
)
def test_whisper_variants_give_same_words_and_times(root):
    assert read_timed_turns(root) == [(None, 1, 2, "Well-known.")]


def test_chatbots_tool_use_is_not_turn():
    log = [
        {"role": "user", "content": [{"type": "image_url"}, {"type": "text", "text": "Why?"}]},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "content": "42"},
        {"role": "assistant", "content": "Because."},
    ]
    assert read_turns(log) == [("user", "Why?"), ("assistant", "Because.")]


@pytest.mark.parametrize("as_lines", [True, False])
def test_each_log_in_file_is_conversation(as_lines):
    logs = [
        {"id": "x", "split": "test", "messages": [{"role": "user", "content": "Hi"}] * 2},
        {"conversations": [{"from": "system", "value": "Be kind"}, {"from": "gpt", "value": "Hi"}]},
    ]
    text = "\n".join(map(json.dumps, logs)) if as_lines else json.dumps({"data": logs})
    actual = read_bytes(text.encode(), "logs.jsonl")
    assert [(c.id, c.split, len(c)) for c in actual] == [("x", "test", 2), ("logs-2", None, 1)]


def test_padding_with_nuls_is_not_part_of_text():
    assert read_turns({"text": "Hi\0\0"}) == [(None, "Hi")]


def test_lone_surrogate_is_replaced():
    assert read_turns(r'{"text": "\ud83d \ud83d\ude00 \\ud83d"}') == [(None, "\ufffd 😀 \\ud83d")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"text": "a"}\n{"text": "b', "line 2: the JSON is invalid"),
        ({"audio_url": "a", "status": "error"}, "AssemblyAI, but its status is 'error'"),
        ({"segments": [{"text": "a", "start": "soon"}]}, "'soon' is not a number"),
        ({"name": "emocue", "version": 1}, "no text column"),
        ({"text": "", "segments": []}, "no utterances"),
        ([1, 2], "record 1: an utterance must be an object"),
    ],
)
def test_unusable_json_is_rejected_with_cause(content, message):
    with pytest.raises(InputError, match=message):
        read_turns(content)


GOOGLE_V2 = {
    "alternatives": [
        {
            "transcript": "I waited.",
            "words": [
                {"word": "I", "endOffset": "1s", "speakerLabel": "1"},
                {"word": "waited.", "start_offset": {"seconds": 1}, "endOffset": "2s"}
                | {"speakerLabel": "1"},
            ],
        }
    ]
}
AZURE_PHRASE = {"offset": "PT0S", "duration": "PT2S", "nBest": [{"display": "I waited."}]}


@pytest.mark.parametrize(
    ("root", "speaker"),
    [
        ({"results": [{}, GOOGLE_V2]}, "Speaker 1"),
        (
            {"response": {"results": {"a.wav": {"transcript": {"results": [GOOGLE_V2]}}}}},
            "Speaker 1",
        ),
        (
            {"recognizedPhrases": [AZURE_PHRASE | {"channel": 0}, AZURE_PHRASE | {"channel": 1}]},
            None,
        ),
        (
            {
                "combinedPhrases": [{"text": "I waited."}],
                "phrases": [
                    {"speaker": 2, "offsetMilliseconds": 0, "durationMilliseconds": 2000}
                    | {"text": "I waited."}
                ],
            },
            "Speaker 2",
        ),
        (
            {
                "results": [{"alternatives": [{"timestamps": LEFT}]}],
                "speaker_labels": [{"from": 0, "speaker": 3}, {"from": 1, "speaker": 3}],
            },
            "Speaker 3",
        ),
        (
            {
                "text": "I waited.",
                "words": [
                    {"text": text, "start": start, "end": end, "speaker_id": "speaker_0"}
                    for text, start, end in [("I", 0, 1), (" ", 1, 1), ("waited.", 1, 2)]
                ],
            },
            "speaker_0",
        ),
        (
            {
                "transcription": [
                    {"text": "(speaker 1) I waited.", "offsets": {"from": 0, "to": 2e3}}
                ]
            },
            "speaker 1",
        ),
    ],
)
def test_service_variant_gives_same_sentence(root, speaker):
    assert read_timed_turns(root) == [(speaker, 0, 2, "I waited.")]


def test_punctuation_is_restored_after_mismatched_word():
    spoken = "it cost fifty dollars you know that is robbery"
    words = [{"word": word, "start": i, "end": i + 1} for i, word in enumerate(spoken.split())]
    root = {"text": "It cost $50, you know. That is robbery!", "words": words}
    assert read_timed_turns(root) == [
        (None, 0, 6, "It cost $50, you know."),
        (None, 6, 9, "That is robbery!"),
    ]


def test_contact_lens_chat_uses_roles_and_ignores_machine_sentiment():
    turn = {"ParticipantId": "u1", "Sentiment": "NEGATIVE", "AbsoluteTime": "2025-03-14T10:00:04Z"}
    root = {
        "Participants": [{"ParticipantId": "u1", "ParticipantRole": "CUSTOMER"}],
        "Transcript": [turn | {"Type": "EVENT"}, turn | {"Type": "MESSAGE", "Content": "Hi"}],
    }
    (utterance,) = read_utterances(root)
    assert (utterance.speaker, utterance.text, utterance.sentiment) == ("CUSTOMER", "Hi", None)
