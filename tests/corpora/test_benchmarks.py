import zipfile

import pytest

from emocue.core.conversation import Clip
from emocue.core.errors import EmocueWarning, InputError, SettingsError
from emocue.corpora import load_corpus
from emocue.corpora.mosei import get_score_bin
from tests.corpora.files import write_sound, write_text

MELD_HEADER = (
    "Sr No.,Utterance,Speaker,Emotion,Sentiment,Dialogue_ID,Utterance_ID,Season,Episode,"
    "StartTime,EndTime\n"
)


def meld_row(number, end="0:10:02,000", text="Hi."):
    return f'1,{text},Ann,surprise,negative,0,{number},1,1,"0:10:00,000","{end}"\n'


def count_splits(corpus):
    return [(len(s), sum(map(len, s))) for s in (corpus.train, corpus.dev, corpus.test)]


def test_meld_raw_gives_each_row_clip_of_own_split(tmp_path):
    rows = meld_row(0, text="It\x92s me.") + meld_row(2) + meld_row(3, end="0:15:00,000")
    write_text(tmp_path / "train" / "train_sent_emo.csv", MELD_HEADER + rows)
    write_text(tmp_path / "dev_sent_emo.csv", MELD_HEADER + meld_row(0))
    write_text(tmp_path / "._test_sent_emo.csv", "stub")
    clips = tmp_path / "train" / "train_splits"
    for name in ("dia0_utt0", "._dia0_utt2", "dia0_utt3", "dia9_utt9"):
        write_text(clips / f"{name}.mp4", "")
    dev_clip = write_text(tmp_path / "dev_splits_complete" / "dia0_utt0.mp4", "")
    write_text(tmp_path / "audio" / "train" / "dia0_utt2.mp4", "")

    corpus = load_corpus(tmp_path)
    assert [u.media for u in corpus.train[0].utterances] == [
        Clip(clips / "dia0_utt0.mp4"),
        None,
        Clip(clips / "dia0_utt3.mp4", 0, 45),
    ]
    assert corpus.dev[0].utterances[0].media == Clip(dev_clip)
    assert corpus.train[0].utterances[0].text == "It’s me."


def test_meld_selects_clip_by_duration(tmp_path):
    table = write_text(
        tmp_path / "test_sent_emo.csv", MELD_HEADER + "".join(map(meld_row, range(3)))
    )
    folder = tmp_path / "output_repeated_splits_test"
    lengths = {"dia0_utt0": 4, "dia0_utt1": 2, "dia0_utt2": 3}
    lengths |= {"final_videos_testdia0_utt0": 2, "final_videos_testdia0_utt1": 1}
    for name, seconds in lengths.items():
        write_sound(folder / f"{name}.mp4", seconds)
    write_text(folder / "final_videos_testdia0_utt2.mp4", "damaged")
    chosen = [u.media.path.stem for u in load_corpus(table).test[0].utterances]
    assert chosen == ["final_videos_testdia0_utt0", "dia0_utt1", "dia0_utt2"]


@pytest.fixture
def iemocap(tmp_path):
    for name in ("Ses01F_impro01", "Ses01M_impro01", "Ses05F_impro01"):
        dialog = tmp_path / "IEMOCAP_full_release" / f"Session{name[4]}" / "dialog"
        write_text(
            dialog / "transcriptions" / f"{name}.txt",
            f"{name}_M000 [010.0000-011.5000]: Second: here.\r\nF: Mm.\n"
            f"{name}_F000 [006.2901-008.2357]: First.\n{name}_FXX0 [012.0000-013.0000]: Oh.\n"
            f"{name}_F001 [014.0000-015.0000]: Last.\n\n",
        )
        write_text(dialog / "transcriptions" / f"._{name}.txt", "stub")
        write_text(
            dialog / "EmoEvaluation" / f"{name}.txt",
            "% [START_TIME - END_TIME] TURN_NAME EMOTION [V, A, D]\n\n"
            f"[6.2901 - 8.2357]\t{name}_F000\thap\t[2.5, 2.5, 2.5]\nC-E2:\tNeutral;\t()\n"
            f"[10.0000 - 11.5000]\t{name}_M000\tfru\t[2.5, 2.5, 2.5]\n"
            f"[14.0000 - 15.0000]\t{name}_F001\txxx\t[2.5, 2.5, 2.5]\n",
        )
    return tmp_path


def test_iemocap_is_in_time_order_with_other_labels_kept_as_context(iemocap):
    corpus = load_corpus(iemocap)
    assert count_splits(corpus) == [(1, 5)] * 3
    assert corpus.dev[0].id == "Ses01M_impro01"
    assert [(u.speaker, u.text, u.emotion) for u in corpus.test[0].utterances] == [
        ("F", "First.", "joy"),
        ("M", "Second: here.", "frustrated"),
        ("F", "Mm.", None),
        ("F", "Oh.", None),
        ("F", "Last.", None),
    ]
    assert corpus.sentiments["excited"] == "positive"


def test_four_way_iemocap_drops_two_labels_and_no_utterance(iemocap):
    corpus = load_corpus(iemocap, layout="iemocap4")
    assert [u.emotion for u in corpus.test[0].utterances] == ["joy", None, None, None, None]
    with pytest.raises(SettingsError, match="iemocap6 or iemocap4"):
        load_corpus(iemocap, layout="meld")


def test_iemocap_uses_video_where_there_is_one_and_else_sentence(iemocap):
    root = iemocap / "IEMOCAP_full_release"
    video = write_text(root / "Session5/dialog/avi/DivX/Ses05F_impro01.avi", "")
    sound = write_text(root / "Session1/sentences/wav/Ses01F_impro01/Ses01F_impro01_F000.wav", "")
    corpus = load_corpus(root)
    assert corpus.test[0].utterances[0].media == Clip(video, 6.2901, 8.2357)
    assert corpus.train[0].utterances[0].media == Clip(sound)


def test_mosei_has_papers_seven_bins():
    edges = {
        "highly negative": (-3, -2.01),
        "negative": (-2, -1.01),
        "weakly negative": (-1, -0.01),
        "neutral": (0, -0.0),
        "weakly positive": (0.01, 1),
        "positive": (1.01, 2),
        "highly positive": (2.01, 3),
        None: (3.01, float("nan")),
    }
    for name, scores in edges.items():
        assert [get_score_bin(score) for score in scores] == [name, name]


def test_mosei_clips_sort_as_numbers(tmp_path):
    rows = "video_id,clip_id,text,label,mode\n-a1,10,Later,-1,valid\n-a1,2,Sooner,0.33,valid\n"
    write_text(tmp_path / "label.csv", rows)
    clip = write_text(tmp_path / "Raw" / "-a1" / "2.mp4", "")
    first, second = load_corpus(tmp_path).dev[0].utterances
    assert (first.text, first.emotion, first.media) == ("Sooner", "weakly positive", Clip(clip))
    assert second.sentiment == "negative"
    with pytest.raises(InputError, match="row 4: the label '7'"):
        load_corpus(write_text(tmp_path / "label.csv", rows + "b,1,Hm,7,test\n"))


def test_lone_emorynlp_table_keeps_scenes_of_different_episodes_apart(tmp_path):
    table = write_text(
        tmp_path / "scenes.csv",
        "Utterance,Speaker,Emotion,Scene_ID,Utterance_ID,Season,Episode,Start_Time,End_Time\n"
        "Hi.,\"['Ann Lee', 'Bo']\",Joyful,1,1,1,1,00:00:01.000,00:00:02.000\n"
        'No.,"[""Bo\'s aunt""]",Mad,1,1,1,2,00:00:01.000,00:00:02.000\n',
    )
    scenes = load_corpus(table).conversations
    assert [[(u.speaker, u.emotion) for u in scene.utterances] for scene in scenes] == [
        [("Ann Lee & Bo", "joy")],
        [("Bo's aunt", "anger")],
    ]


def test_dailydialog_is_read_unpacked_or_zipped(tmp_path):
    text, labels = "Hi , Jo ! __eou__ I ’ m glad . __eou__ Good . __eou__\n", "0 4 6 \n"
    write_text(tmp_path / "train" / "dialogues_train.txt", text)
    write_text(tmp_path / "train" / "dialogues_emotion_train.txt", labels)
    write_text(tmp_path / "dialogues_text.txt", text * 2)
    write_text(tmp_path / "dialogues_emotion.txt", labels * 2)
    with zipfile.ZipFile(tmp_path / "validation.zip", "w") as archive:
        archive.writestr("validation/dialogues_validation.txt", text)
        archive.writestr("validation/dialogues_emotion_validation.txt", labels)
    corpus = load_corpus(tmp_path)
    assert count_splits(corpus) == [(1, 3), (1, 3), (0, 0)]
    assert [(u.speaker, u.text, u.emotion) for u in corpus.dev[0].utterances] == [
        ("A", "Hi, Jo!", "neutral"),
        ("B", "I’m glad.", "joy"),
        ("A", "Good.", "surprise"),
    ]


def test_dailydialog_line_with_too_few_labels_is_never_mislabelled(tmp_path):
    text = write_text(tmp_path / "dialogues_test.txt", "One . __eou__ Two . __eou__\n")
    write_text(tmp_path / "dialogues_emotion_test.txt", "4\n")
    with pytest.warns(EmocueWarning, match="2 turns have 1 labels"):
        (dialogue,) = load_corpus(text).test
    assert [u.emotion for u in dialogue.utterances] == [None, None]


def test_goemotions_keeps_comments_with_one_label(tmp_path):
    write_text(tmp_path / "labels.txt", "anger\njoy")
    write_text(tmp_path / "train.tsv", '"""Fine"" then"\t0\tx1\nBoth\t0,1\tx2\nNone\t1\tx3\n')
    actual = [(c.id, u.text, u.emotion) for c in load_corpus(tmp_path).train for u in c.utterances]
    assert actual == [("x1", '"Fine" then', "anger"), ("x3", "None", "joy")]


def test_directory_of_tables_takes_splits_from_names(tmp_path):
    for name in ("train", "valid", "my_test"):
        write_text(tmp_path / f"{name}.csv", "Body,emotion\nHello there,joy\n")
    assert count_splits(load_corpus(tmp_path, columns={"text": "Body"})) == [(1, 1)] * 3


def test_ambiguous_or_unknown_path_is_rejected(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        load_corpus(tmp_path / "absent")
    with pytest.raises(InputError, match="no corpus is recognised"):
        load_corpus(tmp_path)
    write_text(tmp_path / "a" / "dev_sent_emo.csv", MELD_HEADER)
    write_text(tmp_path / "b" / "dialogues_emotion.txt", "0")
    with pytest.raises(InputError, match="holds MELD and DailyDialog"):
        load_corpus(tmp_path)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("meld", [(1038, 9989), (114, 1109), (280, 2610)]),
        ("emorynlp", [(659, 7551), (89, 954), (79, 984)]),
        ("goemotions", [(39555, 39555), (4946, 4946), (0, 0)]),
    ],
)
def test_real_corpora_load_whole(shared, name, expected):
    corpus = load_corpus(shared / "data" / name)
    assert (corpus.name, count_splits(corpus)) == (name, expected)
    assert not any(u.media or c.features for c in corpus.conversations for u in c.utterances)
