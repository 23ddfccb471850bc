import subprocess
import sys
from unittest.mock import patch

import cv2
import numpy as np

from seesay_models.events import Captioned, Ended, Started
from seesay_models.live.unpaced import caption_unpaced
from seesay_models.memory.bank import Entry, MemoryBank
from seesay_models.memory.seed import SHIPPED_VECTORS, seed_entries
from seesay_models.memory.vocabulary import vocabulary_entries
from seesay_models.picture import Picture, resize
from seesay_models.runtime.samples import sample_pixels
from seesay_models.text.words import subject_in
from tests.media import FPS, is_of_his_still, is_of_the_man, is_of_the_street, man_in_car, noisy, street, timed


def test_a_still_scene_is_described_once(models):
    with patch.object(models.decoder, "write", wraps=models.decoder.write) as write:
        outputs = caption_unpaced(models, timed(noisy([man_in_car()] * 10 * FPS)))
    assert [type(output) for output in outputs if type(output) is not Captioned] == [Started, Ended]
    assert is_of_the_man(outputs[-1].text)
    assert sum(len(call.args[0]) for call in write.call_args_list) == 1


def test_an_object_that_is_taken_away_leaves_the_caption_within_two_seconds(models):
    empty = np.full((360, 640, 3), 215, np.uint8)
    empty[250:] = (130, 90, 55)
    with_ball = cv2.circle(empty.copy(), (320, 210), 60, (210, 20, 20), -1, cv2.LINE_AA)
    outputs = caption_unpaced(models, timed([with_ball] * 3 * FPS + [empty] * 2 * FPS))
    captions = [output for output in outputs if isinstance(output, Captioned)]
    assert "red" in captions[0].text
    assert "red " not in captions[-1].text and "moves" not in captions[-1].text


def test_on_a_snapshot_camera_each_final_is_of_its_own_scene(models):
    outputs = caption_unpaced(models, timed([man_in_car(), street()], fps=0.25))
    finals = sorted((output for output in outputs if isinstance(output, Ended)), key=lambda end: end.number)
    man, road = finals
    assert is_of_his_still(man.text) and man.facts.counts == {"person": 1}, man
    assert is_of_the_street(road.text) and road.facts.counts["vehicle"] >= 2, road


def test_a_file_teaches_nothing_and_gives_the_same_result_twice(models):
    pictures, entries = timed([man_in_car()] * FPS + [street()] * FPS), len(models.bank)
    assert caption_unpaced(models, pictures) == caption_unpaced(models, pictures)
    assert len(models.bank) == entries


def caption_as(stream, models):
    return caption_unpaced(models, [Picture(0, man_in_car())], stream=stream)[-1]


def test_a_named_stream_learns_a_confident_final_and_offers_it_to_the_decoder(models):
    final = caption_as("learner", models)
    (learned,) = models.bank.recall(models.embedder.picture(man_in_car()), "learner").learned
    assert learned.statement == final.text
    with patch.object(models.decoder, "write", wraps=models.decoder.write) as write:
        caption_as("learner", models)
    assert learned.statement.rstrip(".") in write.call_args.args[0][0].drafts


def test_a_wrong_learned_caption_gains_nothing_from_being_learned_often(models):
    wrong = Entry("A person is juggling oranges.", "a person juggling oranges")
    for _ in range(50):
        models.bank.learn("misled", wrong, models.embedder.picture(man_in_car()))
    assert caption_as("misled", models).text == caption_as(None, models).text


def test_a_sites_sentence_is_said_in_its_own_words_where_it_fits_and_only_there(models, tmp_path, monkeypatch):
    sentence = "A passenger in a suit and red bow tie talks in a car."
    (tmp_path / "site.txt").write_text(sentence)
    entries = seed_entries() + vocabulary_entries(tmp_path / "site.txt")
    vectors = np.vstack(
        [models.embedder.logit_scale * np.load(SHIPPED_VECTORS)["vectors"], models.embedder.phrase(entries[-1].phrase)]
    )
    monkeypatch.setattr(models, "bank", MemoryBank(entries, vectors))
    finals = [caption_unpaced(models, timed([scene]))[-1].text for scene in (man_in_car(), street())]
    assert [text == sentence for text in finals] == [True, False]


def test_two_things_in_two_places_each_get_their_own_caption(models):
    man, cars = (resize(one, 190, 150) for one in (man_in_car(), sample_pixels("bikes.mp4", 55)[:, 150:500]))

    def scene(step):
        pixels = np.full((360, 640, 3), 200, np.uint8)
        pixels[20 + step : 170 + step, 10:200] = man
        pixels[190 - step : 340 - step, 440:630] = cars
        return pixels

    outputs = caption_unpaced(models, timed(scene(int(35 * np.clip(n / FPS - 2.5, 0, 4))) for n in range(9 * FPS)))
    finals = [output for output in outputs if isinstance(output, Ended) and output.number > 0]
    assert len(finals) == 2, [final.text for final in finals]
    left, right = sorted(finals, key=lambda final: final.region.x)
    assert left.region.x + left.region.w < 0.5 < right.region.x
    assert subject_in(left.text) == "person" and left.facts.counts == {"person": 1}, left
    assert is_of_the_street(right.text) and "vehicle" in right.facts.counts, right


def test_the_packages_keep_to_their_own_libraries():
    for package, forbidden in {
        "seesay_models.live.processes": {"torch", "scipy"},
        "seesay_models.live.runner": {"av", "fastapi", "sqlalchemy", "seesay", "seesay_client"},
        "seesay_client": {"torch", "cv2", "seesay", "seesay_models"},
        "seesay.app.server": {"torch", "onnxruntime", "ray"},
    }.items():
        loaded = subprocess.check_output(
            [sys.executable, "-c", f"import sys, {package}; print(*sys.modules)"], text=True
        )
        assert not forbidden & set(loaded.split())
