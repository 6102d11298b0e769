"""Print the figures on a bundled text model's card.

    python recipes/scores.py MODEL [meld] [styles] [chats] [everyday] [behaviour] [languages]

Only `meld` and `styles` read a test split.
"""

import sys
from statistics import correlation

import numpy as np
from eval_data import (
    UPSET_LABELS,
    build_conversations,
    compute_f1,
    load_meld,
    load_model,
    predict_turns,
    read_table,
    select_customer_rows,
)

import emocue
from emocue.text.augmentation import apply_style


def print_meld_scores(model: emocue.Model, modalities: str, style: str) -> None:
    conversations = [apply_style(conversation, style) for conversation in load_meld().test]
    scores = emocue.evaluate(model, conversations, modalities=modalities)
    emotion, (low, high) = scores.emotion, scores.emotion.interval
    print(
        f"MELD test, {modalities}, {style}: {emotion.weighted_f1:.2f} ({low:.1f} to {high:.1f}), "
        f"macro {emotion.macro_f1:.1f}, sentiment {scores.sentiment.weighted_f1:.2f}, "
        f"shift {scores.shift_f1:.1f}, calibration error {scores.calibration.error:.3f}; "
        + ", ".join(f"{label} {own.f1:.1f}" for label, own in emotion.classes.items())
    )


def score_meld(model: emocue.Model) -> None:
    for modalities in ("text,audio,visual", "text"):
        print_meld_scores(model, modalities, "plain")


def score_styles(model: emocue.Model) -> None:
    print_meld_scores(model, "text", "bare")


def score_chats(model: emocue.Model, column: str = "text") -> None:
    maia = read_table("data/maia/dev.csv")
    turns = predict_turns(model, build_conversations(maia, column))
    is_negative = np.array([turn.sentiment == "negative" for turn in turns])
    is_neutral = np.array([turn.emotion == "neutral" for turn in turns])
    is_upset, customers = np.isin(maia["label"], UPSET_LABELS), select_customer_rows(maia)
    routine = (maia["speaker"] == "agent") & (maia["label"] == "neutral")
    is_customer = maia["speaker"] == "customer"
    chats = [is_customer & (maia["conversation"] == name) for name in set(maia["conversation"])]
    is_labelled_negative = is_upset | (maia["label"] == "anxiety")
    shares = [
        [flags[rows].mean() for rows in chats] for flags in (is_labelled_negative, is_negative)
    ]
    print(
        f"MAIA dev, {column}: F1 of negative "
        f"{compute_f1(is_upset[customers], is_negative[customers]):.1f}, agents' routine lines "
        f"kept neutral {is_neutral[routine].mean():.1%}, Spearman of the customer's negative "
        f"share {correlation(*shares, method='ranked'):.2f}"
    )


def compute_micro_f1(expected: np.ndarray, turns: list[emocue.Turn]) -> float:
    emotions = np.array(["anger", "disgust", "fear", "joy", "sadness", "surprise"])
    predicted = np.array([[turn.emotion or ""] for turn in turns])
    return compute_f1(expected[:, None] == emotions, predicted == emotions)


def score_everyday(model: emocue.Model) -> None:
    table = read_table("data/dailydialog/dev.csv")
    f1 = compute_micro_f1(table["emotion"], predict_turns(model, build_conversations(table)))
    print(f"DailyDialog dev: micro-F1 without neutral {f1:.1f}")


def score_behaviour(model: emocue.Model) -> None:
    suite = read_table("recipes/behaviour.csv")
    conversations = []
    for context, text in zip(suite["context"].tolist(), suite["text"].tolist(), strict=True):
        texts = [*filter(None, context.split(" || ")), text]
        utterances = (emocue.Utterance(one, "AB"[index % 2]) for index, one in enumerate(texts))
        conversations.append(emocue.Conversation("case", tuple(utterances)))
    pairs = zip(model.predict_conversations(conversations), suite["expected"], strict=True)
    passed = np.array([one.turns[-1].emotion in expected.split("|") for one, expected in pairs])
    kinds = (f"{k} {passed[suite['kind'] == k].mean():.0%}" for k in dict.fromkeys(suite["kind"]))
    print(f"Behavioural suite: {passed.mean():.1%}; {', '.join(kinds)}")


def score_languages(model: emocue.Model) -> None:
    score_chats(model, "as_typed")
    table = read_table("data/public/brighter-dev.csv")
    turns = predict_turns(model, build_conversations(table))
    for language in sorted(set(table["language"])):
        rows = np.flatnonzero(table["language"] == language)
        f1 = compute_micro_f1(table["emotion"][rows], [turns[row] for row in rows])
        print(f"BRIGHTER dev, {language}, {len(rows)} sentences: micro-F1 without neutral {f1:.1f}")


SECTIONS = {
    "meld": score_meld,
    "styles": score_styles,
    "chats": score_chats,
    "everyday": score_everyday,
    "behaviour": score_behaviour,
    "languages": score_languages,
}

if __name__ == "__main__":
    scored_model = load_model(sys.argv[1])
    for section in sys.argv[2:] or SECTIONS:
        SECTIONS[section](scored_model)
