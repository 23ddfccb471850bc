import jiwer
import numpy as np
import pytest

from benchmarks.rig.sounds import RECORDINGS, plain, recordings, silence, without_speech
from seesay_models.errors import ModelError
from seesay_models.events import SAMPLE_RATE, text_of
from seesay_models.speech.transcriber import LIVE, RECORDED, Transcriber

pytestmark = pytest.mark.needs(RECORDINGS)


def pieces(samples, start_s=0.0):
    return [(start_s + at / SAMPLE_RATE, samples[at : at + 3200]) for at in range(0, len(samples), 3200)]


def test_live_words_are_right_in_order_and_given_out_while_the_speaker_goes_on(models):
    (first, opening), _, (second, ending) = recordings("librivox")[:3]
    transcriber, given = Transcriber(models.whisper, LIVE), []
    for t_s, samples in pieces(np.concatenate([silence(3), first, second, silence(1)]), 1000):
        settled_s, heard = transcriber.settled_s, transcriber.read(t_s, samples)
        assert all(word.start_s >= settled_s for one in heard for word in one.words)
        given += [(t_s, one) for one in heard]
    words = [word for _, heard in given for word in heard.words]
    assert transcriber.finish() == [] and given[-1][1].ends_utterance
    assert jiwer.wer(f"{opening} {ending}", plain(text_of(words))) < 0.1 and given[0][1].language == "en"
    assert words[0].start_s == pytest.approx(1003.2, abs=0.3) and words == sorted(words)
    assert max(t_s - word.end_s for t_s, heard in given for word in heard.words) < 3


def test_a_gap_in_the_sound_ends_the_utterance_and_later_words_keep_their_time(models):
    (samples, text), transcriber = recordings("librivox")[1], Transcriber(models.whisper, RECORDED, "en")
    heard = [one for piece in pieces(samples) + pieces(samples, 60) for one in transcriber.read(*piece)]
    first, second = heard + transcriber.finish()
    assert plain(text_of(first.words)).endswith("young man") and plain(text_of(second.words)).startswith(text[:13])
    assert second.words[0].start_s - first.words[0].start_s == pytest.approx(60, abs=0.1)


def test_words_after_a_short_dropout_are_not_pushed_later(models):
    samples, transcriber = recordings("librivox")[1][0], Transcriber(models.whisper, RECORDED, "en")
    heard = [one for piece in pieces(samples) + pieces(samples, 3.5) for one in transcriber.read(*piece)]
    first, second = heard + transcriber.finish()
    assert second.words[0].start_s - first.words[0].start_s == pytest.approx(3.5, abs=0.1)


def test_a_window_with_more_words_than_a_pass_can_write_is_halved(models, monkeypatch):
    sounds, texts = zip(*recordings("librivox")[:3], strict=True)
    monkeypatch.setattr("seesay_models.speech.whisper.MOST_TOKENS", 90)
    transcriber = Transcriber(models.whisper, RECORDED, "en")
    heard = transcriber.read(0, np.concatenate(sounds)) + transcriber.finish()
    assert jiwer.wer(" ".join(texts), plain(text_of(word for one in heard for word in one.words))) < 0.1


def test_silence_noise_and_music_never_reach_whisper():
    for _, samples in without_speech(20):
        transcriber = Transcriber(lambda: pytest.fail("Whisper was loaded."), LIVE)
        assert [one for piece in pieces(samples) for one in transcriber.read(*piece)] == []
        assert transcriber.settled_s > 19 and transcriber.finish() == []


def test_a_language_that_whisper_lacks_is_named(models):
    transcriber = Transcriber(models.whisper, RECORDED, "xx")
    transcriber.read(0, recordings("cards")[0][0])
    with pytest.raises(ModelError, match="no language 'xx'"):
        transcriber.finish()
