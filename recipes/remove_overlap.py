"""Remove from training tables every row that also occurs in an evaluation set.

    python recipes/remove_overlap.py TABLE...

The tables are rewritten. Rows of under four words ("Thank you.") recur by chance, and are kept.
"""

import csv
import re
import sys
from pathlib import Path

MIN_WORD_COUNT = 4
EVALUATION_COLUMNS = {
    "data/meld/dev_sent_emo.csv": ["Utterance"],
    "data/meld/test_sent_emo.csv": ["Utterance"],
    "data/dailydialog/dev.csv": ["text"],
    "data/maia/dev.csv": ["text", "as_typed"],
    "recipes/behaviour.csv": ["text"],
}


def read_rows(path: str) -> list[dict[str, str]]:
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def split_words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.casefold()))


if __name__ == "__main__":
    reserved = {
        words
        for path, columns in EVALUATION_COLUMNS.items()
        for row in read_rows(path)
        for column in columns
        if len(words := split_words(row[column])) >= MIN_WORD_COUNT
    }
    for path in sys.argv[1:]:
        rows = read_rows(path)
        kept = [row for row in rows if split_words(row["text"]) not in reserved]
        with Path(path).open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(kept)
        print(f"{path}: removed {len(rows) - len(kept)} of {len(rows)} rows")
