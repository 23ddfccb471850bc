import subprocess
import sys
import threading
import time
from unittest.mock import patch

import cv2
import numpy as np

from seesay_models.captions.captioner import UNEXAMINED_S
from seesay_models.events import Captioned, Closed, Ended, Progress, Session, Started
from seesay_models.live import LiveRunner
from seesay_models.memory.bank import Entry, MemoryBank
from seesay_models.memory.seed import SHIPPED_VECTORS, seed_entries
from seesay_models.memory.vocabulary import vocabulary_entries
from seesay_models.picture import Picture, resize
from seesay_models.samples import sample_pixels
from seesay_models.words import subject_in
from tests.media import FPS, is_of_the_man, man_in_car, noisy, street, timed


def test_a_still_scene_is_described_once(models):
    with patch.object(models.decoder, "write", wraps=models.decoder.write) as write:
        outputs = models.caption_unpaced(timed(noisy([man_in_car()] * 10 * FPS)))
    assert [type(output) for output in outputs if type(output) is not Captioned] == [Started, Ended]
    assert is_of_the_man(outputs[-1].text)
    assert write.call_count == 1


def test_an_object_that_is_taken_away_leaves_the_caption_within_two_seconds(models):
    empty = np.full((360, 640, 3), 215, np.uint8)
    empty[250:] = (130, 90, 55)
    with_ball = cv2.circle(empty.copy(), (320, 210), 60, (210, 20, 20), -1, cv2.LINE_AA)
    outputs = models.caption_unpaced(timed([with_ball] * 3 * FPS + [empty] * 2 * FPS))
    captions = [output for output in outputs if isinstance(output, Captioned)]
    assert "red" in captions[0].text
    assert "red " not in captions[-1].text and "moves" not in captions[-1].text


def test_on_a_snapshot_camera_each_final_is_of_its_own_scene(models):
    outputs = models.caption_unpaced(timed([man_in_car(), street()], fps=0.25))
    finals = sorted((output for output in outputs if isinstance(output, Ended)), key=lambda end: end.number)
    assert [subject_in(final.text) == "person" for final in finals] == [True, False], [final.text for final in finals]


def test_a_file_teaches_nothing_and_gives_the_same_result_twice(models):
    pictures, entries = timed([man_in_car()] * FPS + [street()] * FPS), len(models.bank)
    assert models.caption_unpaced(pictures) == models.caption_unpaced(pictures)
    assert len(models.bank) == entries


def caption_as(stream, models):
    outputs = []
    pipeline = models.pipeline(outputs.append, stream)
    pipeline.observe(Picture(0, man_in_car()))
    pipeline.catch_up()
    pipeline.finish()
    pipeline.catch_up()
    return outputs[-1]


def test_a_named_stream_learns_a_confident_final_and_offers_it_to_the_decoder(models):
    final = caption_as("learner", models)
    (learned,) = models.bank.recall(models.embedder.picture(man_in_car()), "learner").learned
    assert learned.statement == final.text
    with patch.object(models.decoder, "write", wraps=models.decoder.write) as write:
        caption_as("learner", models)
    assert learned.statement.rstrip(".") in write.call_args.args[1]


def test_a_wrong_learned_caption_gains_nothing_from_being_learned_often(models):
    wrong = Entry("A person is juggling oranges.", "a person juggling oranges")
    for _ in range(50):
        models.bank.learn("misled", wrong, models.embedder.picture(man_in_car()))
    assert caption_as("misled", models).text == caption_as(None, models).text


def test_a_sites_sentence_is_said_in_its_own_words_where_it_fits_and_only_there(models, tmp_path, monkeypatch):
    sentence = "A passenger in a suit and red bow tie talks in a car."
    (tmp_path / "site.txt").write_text(sentence)
    entries = seed_entries() + vocabulary_entries(tmp_path / "site.txt")
    vectors = np.vstack([np.load(SHIPPED_VECTORS)["vectors"], models.embedder.phrase(entries[-1].phrase)])
    monkeypatch.setattr(models, "bank", MemoryBank(entries, vectors))
    finals = [models.caption_unpaced(timed([scene]))[-1].text for scene in (man_in_car(), street())]
    assert [text == sentence for text in finals] == [True, False]


def test_two_things_in_two_places_each_get_their_own_caption(models):
    man, cars = (resize(one, 190, 150) for one in (man_in_car(), sample_pixels("bikes.mp4", 55)[:, 150:500]))

    def scene(step):
        pixels = np.full((360, 640, 3), 200, np.uint8)
        pixels[20 + step : 170 + step, 10:200] = man
        pixels[190 - step : 340 - step, 440:630] = cars
        return pixels

    outputs = models.caption_unpaced(timed(scene(int(35 * np.clip(n / FPS - 2.5, 0, 4))) for n in range(9 * FPS)))
    finals = [output for output in outputs if isinstance(output, Ended) and output.number > 0]
    assert len(finals) == 2, [final.text for final in finals]
    left, right = sorted(finals, key=lambda final: final.region.x)
    assert [subject_in(final.text) == "person" for final in (left, right)] == [True, False]


def test_the_frame_lane_goes_on_while_the_decoder_is_stuck_and_a_flood_is_dropped(models, request):
    reports, released, write = [], threading.Event(), models.decoder.write
    runner, session = LiveRunner(models, lambda _, report: reports.append(report)), Session("stuck")
    request.addfinalizer(runner.stop)
    request.addfinalizer(released.set)

    def wait_for(kind, count=1):
        deadline = time.monotonic() + 60
        while sum(isinstance(report, kind) for report in reports) < count:
            assert time.monotonic() < deadline
            time.sleep(0.02)

    with patch.object(models.decoder, "write", lambda *arguments: released.wait() and write(*arguments)):
        threading.Thread(target=runner.run, daemon=True).start()
        runner.push(session, Picture(0, street()))
        wait_for(Started)
        time.sleep(0.6)
        for picture in timed([man_in_car()] * 100)[FPS:]:
            runner.push(session, picture)
        # With no model free to examine it, motion is announced once it has waited this long.
        for picture in timed([man_in_car()] * (100 + int((UNEXAMINED_S + 1) * FPS)))[100:]:
            time.sleep(1 / FPS)
            runner.push(session, picture)
        wait_for(Started, 2)
        assert not any(isinstance(report, Captioned) for report in reports)
        released.set()
        runner.close(session)
        wait_for(Closed)
    assert sum(report.dropped for report in reports if isinstance(report, Progress)) > 0
    numbers = {
        kind: sorted(report.number for report in reports if isinstance(report, kind)) for kind in (Started, Ended)
    }
    assert numbers[Started] == numbers[Ended]


def test_the_packages_keep_to_their_own_libraries():
    for package, forbidden in {
        "seesay_models.live": {"av", "fastapi", "sqlalchemy", "seesay", "seesay_client"},
        "seesay_client": {"torch", "cv2", "seesay", "seesay_models"},
        "seesay.app.server": {"torch", "onnxruntime", "ray"},
    }.items():
        loaded = subprocess.check_output(
            [sys.executable, "-c", f"import sys, {package}; print(*sys.modules)"], text=True
        )
        assert not forbidden & set(loaded.split())
