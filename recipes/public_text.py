"""Convert public text corpora to CSV tables with one utterance per row.

Usage: python public_text.py SOURCES_DIRECTORY OUTPUT_DIRECTORY

Check out each GitHub repository at the given commit, in SOURCES_DIRECTORY/<repository name>:

    Helsinki-NLP/XED                              76666d2  CC BY 4.0
    thunderbird/github-action-thunderbird-aaq     cf4ef49  posts: CC BY-SA 3.0
    jkkummerfeld/irc-disentanglement              82ed04f  CC BY 4.0
    PolyAI-LDN/task-specific-datasets             57ec275  CC BY 4.0
    iabufarha/iSarcasmEval                        dfc708b  MIT
    cricketclub/gridspace-stanford-harper-valley  0bd721e  CC BY 4.0
    kushalchawla/CaSiNo                           2f6ed4a  CC BY 4.0
    Yale-LILY/QMSum                               83d7768  MIT; AMI transcripts: CC BY 4.0
    emotion-analysis-project/SemEval2025-Task11   513a7e8  non-commercial; evaluation only

`labels/<table>.csv`, beside this script, holds model-assigned labels keyed by
`<conversation>:<row index>`, so a change to filtering or sentence splitting invalidates them.
An empty `emotion` marks an unlabelled row.
"""

import argparse
import csv
import html
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

type Row = dict[str, str]
type Conversations = Iterator[tuple[str, list[Row]]]

LABELS_DIRECTORY = Path(__file__).parent / "labels"
MAX_TABLE_ROWS = 12_000
MAX_LANGUAGE_ROWS = 2_500
MAX_POST_LENGTH = 600
EMOTIONS = ("anger", "disgust", "fear", "joy", "sadness", "surprise")
QUOTATION_PATTERN = re.compile(r"(?s)(<p><em>[^\n]*?said.*?)?<blockquote>.*</blockquote>")
ATTRIBUTION_PATTERN = re.compile(r"^\s*(?!(?:I|You|He|She|They|We|It|That)\b)\S+ said\s+(?=[A-Z])")
XED_EMOTIONS = dict(zip("134567", EMOTIONS, strict=True))
XED_LANGUAGES = re.findall(r"\w+", "ar bg cn cs da de el es fi fr he hr hu it nl pl pt ro ru sv tr")


def read_csv(path: Path) -> list[Row]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def read_lines(path: Path) -> list[str]:
    return path.read_bytes().decode(errors="replace").split("\n")


def make_row(speaker: str, text: str, emotion: str = "", **columns: str) -> Row:
    """Build a row, masking email addresses and URLs and normalising whitespace in `text`."""
    text = re.sub(r"https?://\S+", "[link]", re.sub(r"\S+@\S+\.\w+", "[email]", text))
    return {"speaker": speaker, "text": " ".join(text.split()), "emotion": emotion, **columns}


def detokenize_text(text: str) -> str:
    return re.sub(r" +([.,!?;:])", r"\1", text)


def read_xed(directory: Path, language: str) -> Conversations:
    """Yield lines that have exactly one label. Only English and Finnish have neutral lines."""
    pairs: list[tuple[str, str]] = []
    if language in {"en", "fi"}:
        path = directory / f"AnnotatedData/{language}-annotated.tsv"
        lines = read_lines(directory / f"AnnotatedData/neu_{language}.txt")
        pairs += [(line.split("\t")[1], "neutral") for line in lines if "\t" in line]
    else:
        [path] = directory.glob(f"Projections/{language}-projections*.tsv")
    for line in read_lines(path):
        text, _, codes = line.rpartition("\t")
        pairs.append((text, XED_EMOTIONS.get(codes.strip(), "")))
    labels: dict[str, set[str]] = defaultdict(set)
    for text, emotion in pairs:
        labels[detokenize_text(text).strip()].add(emotion)
    columns = {} if language == "en" else {"language": "zh" if language == "cn" else language}
    for index, (text, (emotion, *conflicts)) in enumerate(labels.items()):
        if emotion and not conflicts and re.search(r"\w", text) and "[" not in text:
            yield f"xed-{language}-{index}", [make_row("speaker", text, emotion, **columns)]


def read_brighter_dev(directory: Path) -> Conversations:
    for path in sorted(directory.glob("task-dataset/*/track_a/dev/*.csv")):
        for record in read_csv(path):
            emotions = [name for name in EMOTIONS if record.get(name) == "1"] or ["neutral"]
            if len(emotions) == 1:
                row = make_row("speaker", record["text"], emotions[0], language=path.stem)
                yield record["id"], [row]


def read_thunderbird(directory: Path) -> Conversations:
    """Yield English threads of short posts in which the customer replies, one sentence per row."""
    answers: dict[str, dict[int, Row]] = defaultdict(dict)
    for path in sorted(directory.glob("202[45]/*-answers-for-questions-desktop.csv")):
        for answer in read_csv(path):
            if answer["is_spam"] != "true":
                answers[answer["question_id"]][int(answer["id"])] = answer
    paths = sorted(directory.glob("202[45]/*-creator-answers-desktop-all-locales.csv"))
    questions = {question["id"]: question for path in paths for question in read_csv(path)}
    for question_id, question in questions.items():
        posts = [question, *(answer for _, answer in sorted(answers[question_id].items()))]
        rows: list[Row] = []
        customer_post_count = 0
        for post in posts[:10]:
            text = QUOTATION_PATTERN.sub("", post["content"])
            text = html.unescape(re.sub(r"<[^>]+>", " ", text))
            if len(text) > MAX_POST_LENGTH:
                break
            is_customer = post["creator"] == question["creator"]
            customer_post_count += is_customer
            for sentence in re.split(r"(?<=[.!?])\s+|\n", text):
                if re.search(r"\w", sentence):
                    speaker = "customer" if is_customer else "agent"
                    rows.append(make_row(speaker, ATTRIBUTION_PATTERN.sub("", sentence)))
        if question["locale"] == "en-US" and customer_post_count >= 2:
            yield f"thunderbird-{question_id}", rows


def read_ubuntu(directory: Path) -> Conversations:
    """Yield disentangled IRC conversations, without nicknames as speakers or address prefixes."""
    logs = {
        path.name[:10]: read_lines(path) for path in sorted(directory.glob("data/train/*.raw.txt"))
    }
    for cluster in filter(None, read_lines(directory / "data/gold.train.clusters.txt")):
        date, indexes = cluster.split(":")
        line_indexes = sorted(map(int, indexes.split()))
        matches = (
            re.match(r"\[.{5}\] <(.+?)> (.*\S)", logs[date][index]) for index in line_indexes
        )
        messages = [match.groups() for match in matches if match]
        nicknames = list(dict.fromkeys(nickname for nickname, _ in messages))
        if 5 <= len(messages) <= 30 and 2 <= len(nicknames) <= 3:
            prefix = rf"(?i)^({'|'.join(map(re.escape, nicknames))})\s*[:,]\s*(?=\S)"
            rows = [
                make_row(f"user{nicknames.index(nickname)}", re.sub(prefix, "", text))
                for nickname, text in messages
            ]
            yield f"ubuntu-{date}-{line_indexes[0]}", rows


def read_banking77(directory: Path) -> Conversations:
    for index, record in enumerate(read_csv(directory / "banking_data/train.csv")):
        yield f"banking77-{index}", [make_row("customer", record["text"])]


def read_isarcasm(directory: Path) -> Conversations:
    for index, record in enumerate(read_csv(directory / "train/train.En.csv")):
        kind = "sarcastic" if record["sarcastic"] == "1" else "literal"
        for suffix, column in ((kind, "tweet"), ("rephrase", "rephrase")):
            if text := html.unescape(re.sub(r"(?<!\w)@\w+", "", record[column])).strip():
                yield f"isarcasm-{index}-{suffix}", [make_row("speaker", text)]


def read_harper_valley(directory: Path) -> Conversations:
    """Yield calls as neutral rows. Calls whose id starts with `f` are held out."""
    for path in sorted(directory.glob("data/transcript/[!f]*.json")):
        rows = []
        for segment in json.loads(path.read_bytes()):
            if text := re.sub(r"\[.*?\]|<.*?>", "", segment["human_transcript"]).strip():
                rows.append(make_row(segment["speaker_role"], text, "neutral"))
        yield f"harper-valley-{path.stem}", rows


def read_casino(directory: Path) -> Conversations:
    actions = {"Submit-Deal", "Accept-Deal", "Reject-Deal", "Walk-Away"}
    for dialogue in json.loads((directory / "data/split/casino_train.json").read_bytes()):
        turns = [turn for turn in dialogue["chat_logs"] if turn["text"] not in actions]
        rows = [make_row(turn["id"], turn["text"]) for turn in turns]
        yield f"casino-{dialogue['dialogue_id']}", rows


def read_ami(directory: Path) -> Conversations:
    """Yield meetings in excerpts of 30 turns, without transcription markup."""
    for path in sorted(directory.glob("data/Product/train/*.json")):
        rows = []
        for turn in json.loads(path.read_bytes())["meeting_transcripts"]:
            text = detokenize_text(re.sub(r"\{.*?\}|_", "", turn["content"]))
            if re.search(r"\w", text):
                rows.append(make_row(turn["speaker"], text))
        for start in range(0, len(rows), 30):
            yield f"ami-{path.stem}-{start}", rows[start : start + 30]


def sample_rows(name: str, conversations: Conversations, max_row_count: int) -> list[Row]:
    """Join `labels/<name>.csv` and select whole conversations: labelled first, then by hash."""
    path = LABELS_DIRECTORY / f"{name}.csv"
    labels = {row["id"]: row["emotion"] for row in read_csv(path)} if path.exists() else {}
    labelled_ids = {row_id.rpartition(":")[0] for row_id in labels}
    selected: list[Row] = []
    for conversation, rows in sorted(
        conversations, key=lambda item: (item[0] not in labelled_ids, zlib.crc32(item[0].encode()))
    ):
        if len(selected) + len(rows) > max_row_count:
            break
        for index, row in enumerate(rows):
            emotion = labels.pop(f"{conversation}:{index}", row["emotion"])
            selected.append({"conversation": conversation, **row, "emotion": emotion})
    if labels:
        raise ValueError(f"{len(labels)} ids in {path} match no row; check the source's commit")
    return selected


def write_table(path: Path, rows: list[Row]) -> None:
    if not rows:
        raise ValueError(f"no rows for {path.name}; check its repository in SOURCES_DIRECTORY")
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def write_tables(sources_directory: Path, output_directory: Path) -> None:
    csv.field_size_limit(2**24)  # Thunderbird metadata fields exceed the default limit.
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, read_source, repository in (
        ("thunderbird", read_thunderbird, "github-action-thunderbird-aaq"),
        ("ubuntu", read_ubuntu, "irc-disentanglement"),
        ("banking77", read_banking77, "task-specific-datasets"),
        ("isarcasm", read_isarcasm, "iSarcasmEval"),
        ("harper-valley", read_harper_valley, "gridspace-stanford-harper-valley"),
        ("casino", read_casino, "CaSiNo"),
        ("ami", read_ami, "QMSum"),
        ("brighter-dev", read_brighter_dev, "SemEval2025-Task11"),
    ):
        rows = sample_rows(name, read_source(sources_directory / repository), MAX_TABLE_ROWS)
        write_table(output_directory / f"{name}.csv", rows)
    xed_directory = sources_directory / "XED"
    rows = sample_rows("xed-en", read_xed(xed_directory, "en"), 2 * MAX_TABLE_ROWS)
    write_table(output_directory / "xed-en.csv", rows)
    rows = []
    for language in XED_LANGUAGES:
        rows += sample_rows(f"xed-{language}", read_xed(xed_directory, language), MAX_LANGUAGE_ROWS)
    write_table(output_directory / "xed-multilingual.csv", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Convert public text corpora to CSV tables.")
    parser.add_argument("sources_directory", type=Path)
    parser.add_argument("output_directory", type=Path)
    write_tables(**vars(parser.parse_args()))
