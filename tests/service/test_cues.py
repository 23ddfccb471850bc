import html
import itertools
from datetime import UTC, datetime

import pysubs2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seesay.subtitles.cea608 import BASIC, TWO_BYTE, layout_for
from seesay.subtitles.cues import Cue, Cuer, cues_of_recording
from seesay.subtitles.formats import WORD_JOINER, as_srt, as_vtt
from seesay.subtitles.lines import Layout, shortened
from seesay_client.messages import Caption, EventEnd, EventStart, Region

NOW, WHOLE, PART = datetime.now(UTC), Region(x=0, y=0, w=1, h=1), Region(x=0, y=0, w=0.5, h=0.5)
LONG = "A person in a grey top walked into view and is now standing at a table in a large room."

words = st.sampled_from(
    ["a", "person", "is", "walking", "and", "in", "the", "room,", "Darn", "x" * 50, "门" * 9, "-->"]
)
texts = st.one_of(st.lists(words, max_size=30).map(" ".join), st.text(max_size=120))
times = st.floats(0, 40)


def start(name, start_s, region=PART):
    return EventStart(stream="a", event_id=name, seq=0, start_s=start_s, start_time=NOW, region=region, continues=None)


def caption(name, start_s, t_s, text):
    return Caption(stream="a", event_id=name, seq=0, start_s=start_s, t_s=t_s, text=text, confidence=1)


def end(name, start_s, end_s, text):
    known = start(name, start_s).model_dump(exclude={"type"})
    return EventEnd(**known, end_s=end_s, end_time=NOW, text=text, confidence=1)


names = st.sampled_from("abcd")
messages = st.one_of(
    st.builds(start, names, times, st.sampled_from([WHOLE, PART])),
    st.builds(caption, names, times, times, texts),
    st.builds(end, names, times, times, texts),
)


def aired(arrivals, delay_s, layout=None):
    cuer, cues, arrivals, settled_ms = Cuer(layout or Layout()), [], sorted(arrivals, key=lambda one: one[0]), 0
    for tick in range(400):
        while arrivals and arrivals[0][0] <= tick / 5:
            cuer.hear(arrivals.pop(0)[1])
        new = cuer.advance(tick / 5 - delay_s, tick / 5)
        assert all(settled_ms <= cue.start_ms <= round(1000 * (tick / 5 - delay_s)) for cue in new)
        cues, settled_ms = cues + new, round(1000 * (tick / 5 - delay_s))
    return cues


def assert_readable(cues, width):
    assert all(earlier.end_ms <= later.start_ms for earlier, later in itertools.pairwise(cues))
    for start_ms, end_ms, lines in cues:
        assert len(lines) in (1, 2) and all(0 < len(line) <= width and line.splitlines() == [line] for line in lines)
        assert start_ms >= 0 and 1000 <= end_ms - start_ms <= 7000 and len(" ".join(lines)) * 50 <= end_ms - start_ms
        assert "darn" not in " ".join(lines).lower().split()


@settings(max_examples=200)
@given(st.lists(st.tuples(times, messages), max_size=25), st.sampled_from([0, 2, 5]), st.booleans())
def test_any_messages_give_readable_cues_that_are_never_taken_back(arrivals, delay_s, is_608):
    layout = layout_for(["darn"]) if is_608 else Layout(["darn"])
    cues = aired(arrivals, delay_s, layout)
    assert_readable(cues, 32 if is_608 else 42)
    held_s = [getattr(message, name, 0) for _, message in arrivals for name in ("start_s", "t_s")]
    assert not cues or cues[0].start_ms <= 1000 * max(held_s) + 2001
    letters = {letter for cue in cues for letter in "".join(cue.lines)}
    assert not is_608 or all(" " <= letter <= "z" for letter in letters - {*BASIC, *TWO_BYTE})


@given(st.lists(st.tuples(times, times, texts), max_size=12))
def test_any_recording_gives_readable_cues_that_another_parser_reads_back(finals):
    cues = list(cues_of_recording(finals, Layout(["darn"])))
    assert_readable(cues, 42)
    for kind, text in (("vtt", as_vtt(cues)), ("srt", as_srt(cues))):
        read = pysubs2.SSAFile.from_string(text, kind, keep_html_tags=True)
        assert [(one.start, one.end) for one in read] == [cue[:2] for cue in cues]


def test_markup_stays_text():
    cue = Cue(0, 360_000_000, ("Salt & <b>pepper</b> {\\an8}", "00:00:01,000 --> 00:00:02,000"))
    vtt = as_vtt([cue])
    assert vtt.count("-->") == 1 and "<" not in vtt and "100:00:00.000" in vtt
    assert tuple(html.unescape(vtt).splitlines()[-2:]) == cue.lines
    subrip = as_srt([cue])
    assert subrip.count("-->") == 1 and "<b" not in subrip and "{\\" not in subrip
    assert tuple(subrip.replace(WORD_JOINER, "").splitlines()[2:4]) == cue.lines


def test_with_a_delay_each_shot_starts_with_its_settled_caption_shortened_to_fit():
    arrivals = [
        (0, start("a", 0, WHOLE)),
        (0.4, caption("a", 0, 0.3, "Something moves in the picture.")),
        (1.5, caption("a", 0, 1.4, LONG)),
        (3, start("b", 3, WHOLE)),
        (3.5, end("a", 0, 3, LONG)),
        (4, caption("b", 3, 3.9, "A person comes into view.")),
        (5, caption("b", 3, 4.9, "A dog is running.")),
    ]
    assert [(cue.start_ms, " ".join(cue.lines)) for cue in aired(arrivals, 5)] == [
        (0, "A person in a grey top walked into view and is now standing."),
        (3000, "A dog is running."),
    ]


def test_what_starts_just_before_a_cut_does_not_hold_up_the_next_shot():
    arrivals = [(3, start("a", 3)), (3.5, caption("a", 3, 3.4, "Three plastic bottles stand there, untouched."))]
    arrivals += [(4, start("b", 4, WHOLE)), (5, caption("b", 4, 4.9, "A dog is running."))]
    assert [cue.start_ms for cue in aired(arrivals, 5)] == [4000]


def test_a_long_caption_is_not_stretched_over_a_cut_that_is_yet_to_come():
    arrivals = [(0, start("a", 0, WHOLE)), (1, caption("a", 0, 1, LONG))]
    arrivals += [(5.2, start("b", 5.2, WHOLE)), (6, caption("b", 5.2, 6, "A dog is running."))]
    assert aired(arrivals, 5)[-1].start_ms == 5200


def test_overlapping_events_share_a_cue_and_a_late_caption_is_dropped():
    both = [(1, caption("a", 0, 1, "A car is driving.")), (1, caption("b", 0.2, 1, "A person is walking."))]
    assert [cue.lines for cue in aired(both, 3)] == [("A car is driving. A person is walking.",)]
    assert aired([(4.5, caption("a", 0, 2, "A car is driving."))], 0) == []


@pytest.mark.parametrize(("delay_s", "shown_ms"), [(5, 1000), (0, 3800)])
def test_an_event_that_is_announced_well_after_its_start_is_aired_as_early_as_the_delay_allows(delay_s, shown_ms):
    arrivals = [(4, start("a", 1)), (4, caption("a", 1, 3.6, "A dog is running.")), (7, end("a", 1, 6, "A dog ran."))]
    assert [(cue.start_ms, cue.lines) for cue in aired(arrivals, delay_s)] == [(shown_ms, ("A dog is running.",))]


def test_a_recording_keeps_all_its_words_and_breaks_lines_between_phrases():
    assert [cue.lines for cue in cues_of_recording([(0, 10, LONG)], Layout())] == [
        ("A person in a grey top walked into view",),
        ("and is now standing", "at a table in a large room."),
    ]
    assert shortened("A person is lying down.", 10) == "A person is lying down."


@pytest.mark.parametrize(
    "typed", ["GUNS", "g\u200bun", "\uff47\uff55\uff4e", "gun's", "dead\n body", "dead bodies", "gún"]
)
def test_a_blocked_word_is_masked_however_it_is_written(typed):
    assert layout_for(["gun", "dead body"]).airable(f"It has begun: {typed}").startswith("It has begun: [...]")
