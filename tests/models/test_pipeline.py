import subprocess
import sys
import threading
import time
from unittest.mock import patch

import cv2
import numpy as np

from seesay_models.captions.describer import Describer
from seesay_models.events import Captioned, Closed, Ended, Progress, Session, Started
from seesay_models.live import LiveRunner
from seesay_models.memory.bank import Entry, MemoryBank
from seesay_models.picture import WHOLE_PICTURE, Picture
from tests.media import FPS, is_of_the_man, man_in_car, noisy, street, timed


def test_a_still_scene_is_described_once(models):
    with patch.object(models.decoder, "write", wraps=models.decoder.write) as write:
        outputs = models.caption_unpaced(timed(noisy([man_in_car()] * 10 * FPS)))
    assert [type(output) for output in outputs] == [Started, Captioned, Ended]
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
    assert [bool(is_of_the_man(final.text)) for final in finals] == [True, False]


def test_a_file_teaches_nothing_and_gives_the_same_result_twice(models):
    pictures, entries = timed([man_in_car()] * FPS + [street()] * FPS), len(models.bank)
    assert models.caption_unpaced(pictures) == models.caption_unpaced(pictures)
    assert len(models.bank) == entries


def test_a_named_stream_learns_a_confident_final_and_offers_it_to_the_decoder(models, monkeypatch):
    monkeypatch.setattr("seesay_models.captions.captioner.LEARNED_CONFIDENCE", 0.3)
    outputs = []
    pipeline = models.pipeline(outputs.append, "learner")
    pipeline.observe(Picture(0, man_in_car()))
    pipeline.finish()
    pipeline.catch_up()
    describer = Describer(models.decoder, models.embedder, models.bank, "learner")
    recall = describer.recall(man_in_car(), WHOLE_PICTURE)
    assert [entry.statement for entry in recall.learned] == [outputs[-1].text]
    with patch.object(models.decoder, "write", wraps=models.decoder.write) as write:
        describer.write(man_in_car(), recall, exact=False)
    assert recall.learned[0].phrase in write.call_args.args[1]


def test_a_retrieved_statement_can_beat_the_decoders_own(models):
    entry = Entry("The minister is in his car.", "the minister in his car")
    bank = MemoryBank([entry], models.embedder.picture(man_in_car())[None])
    describer = Describer(models.decoder, models.embedder, bank, None)
    description = describer.write(man_in_car(), describer.recall(man_in_car(), WHOLE_PICTURE), exact=False)
    assert description.sentence == "The minister is in his car."


def test_the_frame_lane_goes_on_while_the_decoder_is_stuck_and_a_flood_is_dropped(models):
    reports, released, write = [], threading.Event(), models.decoder.write
    runner, session = LiveRunner(models, lambda _, report: reports.append(report)), Session("stuck")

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
        wait_for(Started, 2)
        assert not any(isinstance(report, Captioned) for report in reports)
        released.set()
        runner.close(session)
        wait_for(Closed)
    runner.stop()
    assert sum(report.dropped for report in reports if isinstance(report, Progress)) > 0
    numbers = {
        kind: sorted(report.number for report in reports if isinstance(report, kind)) for kind in (Started, Ended)
    }
    assert numbers[Started] == numbers[Ended]


def test_the_packages_keep_to_their_own_libraries():
    for package, forbidden in {
        "seesay_models.live": {"av", "fastapi", "sqlalchemy", "seesay", "seesay_client"},
        "seesay_client": {"torch", "cv2", "seesay", "seesay_models"},
        "seesay.gateway.server": {"torch", "onnxruntime", "faiss"},
    }.items():
        loaded = subprocess.check_output(
            [sys.executable, "-c", f"import sys, {package}; print(*sys.modules)"], text=True
        )
        assert not forbidden & set(loaded.split())
