import itertools
from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from seesay.subtitles.lines import Layout
from seesay.subtitles.live import Tracks
from seesay.subtitles.recorded import Final, cues_of_track, words_in
from seesay_client.messages import Caption, Speech, Spoken

WORD_S = 0.3


def said(start_s, text, ends=True):
    """With the time at which it comes."""
    words = [
        Spoken(start_s=start_s + WORD_S * at, end_s=start_s + WORD_S * (at + 1), text=f" {word}")
        for at, word in enumerate(text.split())
    ]
    known = {"stream": "a", "event_id": "u", "seq": 0, "start_time": datetime.now(UTC), "language": "en"}
    times = {"start_s": start_s, "end_s": words[-1].end_s}
    return words[-1].end_s + 1.5, Speech(**known, **times, text=text, words=words, ends_utterance=ends)


def seen(t_s, text, confidence=0.9):
    return t_s + 1, Caption(
        stream="a", event_id=str(t_s), seq=0, start_s=t_s, t_s=t_s, text=text, confidence=confidence
    )


def aired(arrivals, delay_s=5, blocked=()):
    tracks, cues, arrivals = Tracks(Layout(blocked)), {"speech": [], "both": []}, sorted(arrivals, key=lambda a: a[0])
    for now_s in (tick / 5 for tick in range(400)):
        while arrivals and arrivals[0][0] <= now_s:
            tracks.hear(arrivals.pop(0)[1])
        listened_s = min([now_s, *(one.start_s for _, one in arrivals if isinstance(one, Speech))])
        new = tracks.advance(now_s - delay_s, now_s, listened_s)
        cues = {track: cues[track] + new[track] for track in cues}
    return cues


def texts(cues):
    return [" ".join(cue.lines) for cue in cues]


def test_speech_keeps_its_time_and_a_new_sure_description_takes_a_gap():
    cues = aired(
        [
            said(2, "Good evening and welcome."),
            seen(2.5, "A woman is sitting at a desk."),
            seen(7, "A woman is sitting."),
            seen(9, "A dog is running.", confidence=0.3),
            seen(13.5, "A man is walking through a large room."),
            said(14, "Here is the news."),
        ]
    )
    assert [(cue.start_ms, *cue.lines) for cue in cues["speech"]] == [
        (2000, "Good evening and welcome."),
        (14000, "Here is the news."),
    ]
    assert set(cues["speech"]) < set(cues["both"])
    assert texts(cues["both"])[1::2] == ["[A woman is sitting at a desk.]", "[A man is walking through a large room.]"]


def test_a_blocked_phrase_is_masked_across_two_messages_also_with_no_delay():
    arrivals = [said(1, "They found a dead", ends=False), (9, said(2.2, "body in the park.")[1])]
    for delay_s in (0, 5):
        assert " ".join(texts(aired(arrivals, delay_s, ["dead body"])["both"])) == "They found a [...] in the park."


@given(
    st.lists(
        st.tuples(
            st.floats(0, 3),
            st.lists(st.sampled_from(["no,", "and", "word", "end.", "x" * 9]), min_size=1, max_size=9),
            st.booleans(),
        ),
        max_size=8,
    ),
    st.lists(st.floats(0, 40), max_size=5),
    st.sampled_from([0, 3, 6]),
)
def test_any_speech_is_shown_whole_in_readable_cues(phrases, described_s, delay_s):
    arrivals, t_s = [], 0.0
    for pause_s, words, ends in phrases:
        arrivals.append(said(t_s + pause_s, " ".join(words), ends))
        t_s += pause_s + WORD_S * len(words)
    spoken = [word for _, words, _ in phrases for word in words]
    arrivals += [seen(t_s, f"A person holds thing{at}.") for at, t_s in enumerate(described_s)]
    for cues in aired(arrivals, delay_s).values():
        assert [word for text in texts(cues) if text[0] != "[" for word in text.split()] == spoken
        assert all(one.end_ms <= later.start_ms for one, later in itertools.pairwise(cues))
        for start_ms, end_ms, lines in cues:
            assert len(lines) <= 2 and max(map(len, lines)) <= 42
            assert max(1000, 50 * len(" ".join(lines))) <= end_ms - start_ms <= 7000


def test_a_file_has_each_track_and_plain_descriptions_if_nobody_speaks():
    finals, speech = [Final(0, 9, "A man is cooking.", 0.9)], words_in([Spoken(start_s=0, end_s=2, text="Add salt.")])
    tracks = {name: texts(cues_of_track(name, finals, speech, Layout())) for name in ("speech", "descriptions", "both")}
    assert tracks == {
        "speech": ["Add salt."],
        "descriptions": ["A man is cooking."],
        "both": ["Add salt.", "[A man is cooking.]"],
    }
    assert texts(cues_of_track("both", finals, [], Layout())) == ["A man is cooking."]


def test_blocked_words_are_masked_however_whisper_writes_them():
    layout = Layout(["dead body", "cabron", "笨蛋"])
    assert layout.airable("A dead... body, cabrón! 你是笨蛋吗 deadbody") == "A [...], [...]! 你是[...]吗 deadbody"
    assert layout.ends_in_blocked_phrase("你是笨") and not layout.ends_in_blocked_phrase("你是")


def test_a_file_keeps_every_word_of_a_fast_speaker_in_step():
    words = [Spoken(start_s=at / 4, end_s=(at + 1) / 4, text=" hurry") for at in range(1200)]
    cues = list(cues_of_track("speech", [], [words], Layout()))
    assert " ".join(texts(cues)).split() == ["hurry"] * 1200 and cues[-1].end_ms < 303_000
