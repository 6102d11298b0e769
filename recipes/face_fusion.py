"""Score the default model on FER+ faces under neutral words, to set `fusion.classifiers.visual`.

    python recipes/face_fusion.py FERPLUS_DIRECTORY [PublicTest|PrivateTest]

Each image with a clear majority of votes goes through the detector, the classifier and the fusion
as one turn. The pairs of words and faces are synthetic, so the figures are no accuracy claim.
"""

import csv
import sys
from collections import Counter, defaultdict
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np

import emocue
from emocue.core.conversation import Conversation, Features, Utterance
from emocue.vision.face_classifier import embed_faces
from emocue.vision.face_tracking import find_speaking_face
from emocue.vision.images import FramePair

COLUMNS = ("neutral", "happiness", "surprise", "sadness", "anger", "disgust", "fear")
MIN_VOTES = 6
MAX_IMAGES_PER_EMOTION = 300
SENTENCES = (
    "The meeting is at three.",
    "I sent the file this morning.",
    "We can take the bus from there.",
    "It is on the second shelf.",
    "Let me check the calendar.",
    "She said it starts on Monday.",
    "Okay, I will call you later.",
)


def encode_faces(directory: Path, usage: str) -> dict[str, list[np.ndarray | None]]:
    """Return the feature rows for each column of votes, with None for an undetected face."""
    paths = {int(path.stem): path for path in directory.rglob("*.jpg")}
    rows = defaultdict(list)
    with (directory / "fer2013new.csv").open(newline="") as file:
        for index, votes in enumerate(csv.DictReader(file)):
            column = max(COLUMNS, key=lambda column: int(votes[column]))
            is_clear = votes["Usage"] == usage and int(votes[column]) >= MIN_VOTES
            if is_clear and len(rows[column]) < MAX_IMAGES_PER_EMOTION:
                image = cv2.resize(cv2.imread(str(paths[index])), (96, 96))
                faces = find_speaking_face([FramePair(image, image)], 1)
                rows[column].append(embed_faces(faces) if faces else None)
    return rows


def main() -> None:
    model = emocue.load("base")
    rows = encode_faces(Path(sys.argv[1]), sys.argv[2] if sys.argv[2:] else "PublicTest")
    for column in COLUMNS:
        detected = [row for row in rows[column] if row is not None]
        conversations = [
            Conversation(
                "face",
                (Utterance(sentence),),
                features={"visual": Features(row[None], np.ones(1, bool), encoder="face")},
            )
            for row, sentence in zip(detected, cycle(SENTENCES))
        ]
        labels = Counter(p.turns[0].emotion for p in model.predict_conversations(conversations))
        shares = ", ".join(f"{name} {n / len(detected):.0%}" for name, n in labels.most_common(3))
        print(f"{column:10} {len(detected)} of {len(rows[column])} detected: {shares}")


if __name__ == "__main__":
    main()
