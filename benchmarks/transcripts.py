"""Synthetic transcripts in every input format, for the reading benchmark and the readers' tests."""

import csv
import io
import json
import random
import zipfile
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import xlsxwriter

UNIX_ORIGIN = 1_710_892_800


class Turn(NamedTuple):
    speaker: str
    start: float
    end: float
    text: str


def make_turns(count, length=10):
    rng = random.Random(0)
    vocabulary = "the parcel never came and we waited all morning for a call that was promised"
    words = vocabulary.split()
    texts = (" ".join(rng.choices(words, k=length)).capitalize() + "." for _ in range(count))
    return [Turn(("Ann", "Bo")[i % 2], 3.0 * i, 3.0 * i + 2.5, t) for i, t in enumerate(texts)]


def format_clock(seconds, separator="."):
    minutes, rest = divmod(seconds, 60)
    return f"{int(minutes // 60):02}:{int(minutes % 60):02}:{rest:06.3f}".replace(".", separator)


def iterate_words(turns):
    for turn in turns:
        words = turn.text.split()
        step = (turn.end - turn.start) / len(words)
        for i, word in enumerate(words):
            start, end = (round(turn.start + step * n, 3) for n in (i, i + 1))
            yield Turn(turn.speaker, start, end, word)


def group_by_speaker(turns):
    speakers = dict.fromkeys(turn.speaker for turn in turns)
    return {name: [turn for turn in turns if turn.speaker == name] for name in speakers}


def encode_csv(turns):
    stream = io.StringIO()
    csv.writer(stream).writerows([Turn._fields, *turns])
    return stream.getvalue()


def encode_xlsx(rows):
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True, "strings_to_formulas": False}) as book:
        sheet = book.add_worksheet()
        for i, row in enumerate([Turn._fields, *rows]):
            sheet.write_row(i, 0, row)
    return stream.getvalue()


def encode_jsonl(turns):
    return "".join(json.dumps(turn._asdict()) + "\n" for turn in turns)


def encode_chatbot_log(turns):
    return json.dumps({"messages": [{"role": t.speaker, "content": t.text} for t in turns]})


def encode_plain_text(turns):
    return "".join(
        f"[{format_clock(t.start)} - {format_clock(t.end)}] {t.speaker}: {t.text}\n" for t in turns
    )


def encode_whatsapp(turns):
    datetimes = (datetime(2024, 3, 20) + timedelta(seconds=turn.start) for turn in turns)
    lines = zip(datetimes, turns, strict=True)
    return "".join(f"[{at:%d/%m/%Y, %H:%M:%S}] {t.speaker}: {t.text}\n" for at, t in lines)


def encode_srt(turns):
    return "".join(
        f"{i}\n{format_clock(t.start, ',')} --> {format_clock(t.end, ',')}\n"
        f"{t.speaker}: {t.text}\n\n"
        for i, t in enumerate(turns, 1)
    )


def encode_vtt(turns):
    cues = (
        f"{format_clock(t.start)} --> {format_clock(t.end)}\n<v {t.speaker}>{t.text}</v>\n\n"
        for t in turns
    )
    return "WEBVTT\n\n" + "".join(cues)


def encode_whisperx(turns):
    def list_words(turn):
        return [{"word": w.text, "start": w.start, "end": w.end} for w in iterate_words([turn])]

    return json.dumps(
        {"segments": [turn._asdict() | {"words": list_words(turn)} for turn in turns]}
    )


def encode_aws(turns):
    items = [
        {"start_time": str(w.start), "end_time": str(w.end), "speaker_label": w.speaker}
        | {"type": "pronunciation", "alternatives": [{"content": w.text}]}
        for w in iterate_words(turns)
    ]
    return json.dumps({"results": {"items": items}})


def encode_deepgram(turns):
    numbers = number_speakers(turns)
    words = [
        {"punctuated_word": w.text, "start": w.start, "end": w.end, "speaker": numbers[w.speaker]}
        for w in iterate_words(turns)
    ]
    return json.dumps({"results": {"channels": [{"alternatives": [{"words": words}]}]}})


def encode_assemblyai(turns):
    words = [
        w._asdict() | {"start": round(w.start * 1000), "end": round(w.end * 1000), "confidence": 1}
        for w in iterate_words(turns)
    ]
    return json.dumps({"words": words})


def encode_textgrid(turns):
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "xmin = 0", "xmax = 9"]
    lines += ["tiers? <exists>", f"size = {len(group_by_speaker(turns))}", "item []:"]
    for name, own in group_by_speaker(turns).items():
        lines += ["item [1]:", 'class = "IntervalTier"', f'name = "{name} - utterances"']
        lines += ["xmin = 0", "xmax = 9", f"intervals: size = {len(own)}"]
        for i, t in enumerate(own, 1):
            lines += [f"intervals [{i}]:", f"xmin = {t.start}", f"xmax = {t.end}"]
            lines.append(f'text = "{t.text}"')
    return "\n".join(lines)


def encode_elan(turns):
    times = dict.fromkeys(time for turn in turns for time in (turn.start, turn.end))
    slots = (f'<TIME_SLOT TIME_SLOT_ID="t{t}" TIME_VALUE="{round(t * 1000)}"/>' for t in times)
    lines = ["<ANNOTATION_DOCUMENT><TIME_ORDER>", *slots, "</TIME_ORDER>"]
    for name, own in group_by_speaker(turns).items():
        lines.append(f'<TIER TIER_ID="tx@{name}">')
        lines += (
            f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{t.start}" '
            f'TIME_SLOT_REF1="t{t.start}" TIME_SLOT_REF2="t{t.end}"><ANNOTATION_VALUE>{t.text}'
            "</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>"
            for t in own
        )
        lines.append("</TIER>")
    return "\n".join([*lines, "</ANNOTATION_DOCUMENT>"])


def encode_talkbank(turns):
    lines = (
        f"*{t.speaker}:\t{t.text} \x15{round(t.start * 1000)}_{round(t.end * 1000)}\x15\n"
        for t in turns
    )
    return "@UTF8\n@Begin\n" + "".join(lines) + "@End\n"


def encode_stm(turns):
    return "".join(f"call 1 {t.speaker} {t.start} {t.end} {t.text}\n" for t in turns)


def compress_members(members, method=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return stream.getvalue()


def wrap_docx(body):
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    xml = f'<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>'
    return compress_members({"[Content_Types].xml": "<Types/>", "word/document.xml": xml})


def format_datetime(turn, pattern):
    return datetime.fromtimestamp(UNIX_ORIGIN + turn.start, UTC).strftime(pattern)


def encode_parquet(turns):
    from arro3.core import Array, DataType, Table
    from arro3.io import write_parquet

    types = (DataType.string(), DataType.float64(), DataType.float64(), DataType.string())
    arrays = list(map(Array, zip(*turns, strict=True), types, strict=True))
    write_parquet(Table.from_arrays(arrays, names=Turn._fields), stream := io.BytesIO())
    return stream.getvalue()


def encode_otter(turns):
    blocks = (f"{t.speaker}  {format_clock(t.start)[:-4]}\n{t.text}\n\n" for t in turns)
    return "".join(blocks) + "Transcribed by https://otter.ai\n"


def encode_docx(turns):
    return wrap_docx(
        "".join(
            f"<w:p><w:r><w:t>{t.speaker}   {format_clock(t.start)[:-4]}</w:t><w:br/></w:r>"
            f"<w:r><w:t>{t.text}</w:t></w:r></w:p>"
            for t in turns
        )
    )


def encode_screenplay(turns):
    return "INT. OFFICE - DAY\n\n" + "".join(f"{t.speaker.upper()}\n{t.text}\n\n" for t in turns)


def encode_zoom(turns):
    pattern = "%Y-%m-%d %H:%M:%S"
    return "".join(
        f"{format_datetime(t, pattern)} From {t.speaker} to Everyone:\n\t{t.text}\n" for t in turns
    )


def encode_discord(turns):
    pattern = "%d/%m/%Y %H:%M:%S"
    return "".join(f"[{format_datetime(t, pattern)}] {t.speaker}\n{t.text}\n\n" for t in turns)


def encode_whatsapp_zip(turns):
    return compress_members({"_chat.txt": encode_whatsapp(turns)})


def encode_slack(turns):
    return json.dumps(
        [
            {"type": "message", "user": t.speaker, "text": t.text, "ts": str(UNIX_ORIGIN + t.start)}
            for t in turns
        ]
    )


def encode_messenger(turns):
    messages = [
        {
            "sender_name": t.speaker,
            "timestamp_ms": (UNIX_ORIGIN + t.start) * 1000,
            "content": t.text,
        }
        for t in reversed(turns)
    ]
    return json.dumps({"messages": messages})


def encode_telegram(turns):
    pattern = "%Y-%m-%dT%H:%M:%S"
    messages = [
        {"type": "message", "date": format_datetime(t, pattern), "from": t.speaker, "text": t.text}
        for t in turns
    ]
    return json.dumps({"messages": messages})


def encode_chatgpt(turns):
    mapping = {
        str(i): {
            "parent": str(i - 1),
            "message": {
                "author": {"role": ("user", "assistant")[i % 2]},
                "create_time": UNIX_ORIGIN + t.start,
                "content": {"parts": [t.text]},
            },
        }
        for i, t in enumerate(turns)
    }
    return json.dumps([{"current_node": str(len(turns) - 1), "mapping": mapping}])


def encode_ass(turns):
    events = (
        f"Dialogue: 0,{format_clock(t.start)[:-1]},{format_clock(t.end)[:-1]},Default,{t.speaker},"
        f"0,0,0,,{t.text}\n"
        for t in turns
    )
    return "[Script Info]\nScriptType: v4.00+\n\n[Events]\n" + "".join(events)


def encode_ttml(turns):
    cues = (
        f'<p begin="{t.start}s" end="{t.end}s" ttm:agent="{t.speaker}">{t.text}</p>' for t in turns
    )
    return f'<tt xmlns="http://www.w3.org/ns/ttml"><body><div>{"".join(cues)}</div></body></tt>'


def number_speakers(turns):
    return {name: number for number, name in enumerate(group_by_speaker(turns), 1)}


def encode_azure(turns):
    numbers = number_speakers(turns)
    phrases = [
        {"speaker": numbers[t.speaker], "nBest": [{"display": t.text}]}
        | {"offsetInTicks": t.start * 1e7, "durationInTicks": (t.end - t.start) * 1e7}
        for t in turns
    ]
    return json.dumps({"recognizedPhrases": phrases})


def encode_google(turns):
    numbers = number_speakers(turns)
    words = [
        {"word": w.text, "startTime": f"{w.start}s", "endTime": f"{w.end}s"}
        | {"speakerTag": numbers[w.speaker]}
        for w in iterate_words(turns)
    ]
    results = [{"alternatives": [{"transcript": turn.text}]} for turn in turns]
    return json.dumps({"results": [*results, {"alternatives": [{"words": words}]}]})


def encode_revai(turns):
    def list_elements(turn):
        return [{"value": w.text, "ts": w.start, "end_ts": w.end} for w in iterate_words([turn])]

    numbers = number_speakers(turns)
    monologues = [{"speaker": numbers[t.speaker], "elements": list_elements(t)} for t in turns]
    return json.dumps({"monologues": monologues})


def encode_speechmatics(turns):
    results = [
        {"type": "word", "start_time": w.start, "end_time": w.end}
        | {"alternatives": [{"content": w.text, "speaker": w.speaker}]}
        for w in iterate_words(turns)
    ]
    return json.dumps({"results": results})


def encode_contact_lens(turns):
    items = [
        {"ParticipantId": t.speaker, "Content": t.text}
        | {"BeginOffsetMillis": t.start * 1000, "EndOffsetMillis": t.end * 1000}
        for t in turns
    ]
    return json.dumps({"Transcript": items})


class Format(NamedTuple):
    encode: Callable
    missing_fields: tuple[str, ...] = ()
    """The fields of a turn that the format cannot hold."""
    speakers: tuple[str, str] = ("Zoë", "Bo")
    """Two names that the format preserves."""


NUMBERED = ("Speaker 1", "Speaker 2")
FORMATS = {
    "table.csv": Format(encode_csv),
    "table.xlsx": Format(encode_xlsx),
    "table.jsonl": Format(encode_jsonl),
    "table.parquet": Format(encode_parquet),
    "plain.txt": Format(encode_plain_text),
    "otter.txt": Format(encode_otter, ("end",)),
    "teams.docx": Format(encode_docx, ("end",)),
    "screenplay.txt": Format(encode_screenplay, ("start", "end"), ("ZOË", "BO")),
    "whatsapp.txt": Format(encode_whatsapp, ("end",)),
    "whatsapp.zip": Format(encode_whatsapp_zip, ("end",)),
    "zoom.txt": Format(encode_zoom, ("end",)),
    "discord.txt": Format(encode_discord, ("end",)),
    "chatbot.json": Format(encode_chatbot_log, ("start", "end")),
    "chatgpt.json": Format(encode_chatgpt, ("end",), ("user", "assistant")),
    "slack.json": Format(encode_slack, ("end",)),
    "messenger.json": Format(encode_messenger, ("end",)),
    "telegram.json": Format(encode_telegram, ("end",)),
    "cues.srt": Format(encode_srt),
    "cues.vtt": Format(encode_vtt),
    "cues.ass": Format(encode_ass),
    "cues.ttml": Format(encode_ttml),
    "whisperx.json": Format(encode_whisperx),
    "aws.json": Format(encode_aws),
    "deepgram.json": Format(encode_deepgram, (), NUMBERED),
    "assemblyai.json": Format(encode_assemblyai),
    "azure.json": Format(encode_azure, (), NUMBERED),
    "google.json": Format(encode_google, (), NUMBERED),
    "revai.json": Format(encode_revai, (), NUMBERED),
    "speechmatics.json": Format(encode_speechmatics),
    "contact_lens.json": Format(encode_contact_lens),
    "praat.TextGrid": Format(encode_textgrid),
    "elan.eaf": Format(encode_elan),
    "talkbank.cha": Format(encode_talkbank),
    "nist.stm": Format(encode_stm),
}


def encode_transcript(name, turns):
    content = FORMATS[name].encode(turns)
    return content if isinstance(content, bytes) else content.encode()
