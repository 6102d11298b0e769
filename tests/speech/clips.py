"""EmoDB clips. The speaker encoder was not trained on speakers 12 to 16."""

from functools import cache

import numpy as np

from emocue.media.audio import read_blocks

EMOTION_CODES = {"N": "neutral", "W": "anger", "F": "joy", "T": "sadness", "A": "fear"}


@cache
def read_emodb(shared, speaker, code, count=2):
    """Return the speaker's first `count` clips with the emotion `code`."""
    paths = sorted(shared.glob(f"data/emodb/{speaker}???{code}?.opus"))[:count]
    return [np.concatenate(list(read_blocks(path))) for path in paths]


def read_every_emotion(shared, speaker):
    return [clip for code in EMOTION_CODES for clip in read_emodb(shared, speaker, code)]
