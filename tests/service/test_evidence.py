"""What follows an event: its video, notifications, filters, a report and an assistant's questions."""

import asyncio
import io
import re
from base64 import b64decode, b64encode
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import av
import httpx2
import numpy as np
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from benchmarks.rig.loopback import HOST, free_port, mailbox, receiver
from seesay.ingest.copier import PacketCopier
from seesay.ipc.links import CodedFrame, Packets, Preview
from seesay.replay.tape import MOST_BYTES, Tape
from seesay.store.store import Store
from seesay.store.videos import LEFT_FREE_BYTES, Videos
from seesay_client.video import Video
from seesay_models.events import Analysed, Ended, Started
from seesay_models.picture import WHOLE_PICTURE
from seesay_models.records import Facts, Tracked
from tests.media import jpeg, write_video
from tests.stand_ins import JPEG, LOGIT_SCALE, analysed, eventually, gateway, heard, vector_of

FPS = 10


def grey(t_s):
    """Its level tells its time."""
    return np.full((96, 128, 3), round(20 + 10 * t_s), np.uint8)


def played(mp4):
    with av.open(io.BytesIO(mp4)) as container:
        assert [track.codec_context.name for track in container.streams] == ["h264"]
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode()]


def video_of(site, event):
    eventually(lambda: site.get(f"events/{event['event_id']}/replay")["state"] == "ready")
    return site.api.get(f"events/{event['event_id']}/video.mp4").raise_for_status().content


def assert_shows_4_to_11_s(frames):
    assert frames[0][0] == pytest.approx(0, abs=0.11) and frames[-1][0] == pytest.approx(7.15, abs=0.25)
    assert all((pixels[48, 100].mean() - 20) / 10 == pytest.approx(4 + t_s, abs=0.3) for t_s, pixels in frames)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with gateway(tmp_path_factory.mktemp("evidence"), public_url="https://cams.example/seesay/") as running:
        yield running


@pytest.fixture(scope="module")
def recorded(site):
    """From images, with the left of the picture ignored."""
    zone = {"mode": "ignore", "points": [[0, 0], [0.4, 0], [0.4, 1], [0, 1]]}
    site.api.put("streams/porch/zones", json={"zones": [zone]}).raise_for_status()
    frames = [grey(number / FPS) for number in range(13 * FPS)]
    for frame in frames:
        frame[:, :40:2] = 255
    previews = [Preview(number / FPS, jpeg(frame), is_recorded=True) for number, frame in enumerate(frames)]
    site.report("porch", *previews[:80], Preview(7.999, b"no image", is_recorded=True))
    facts = Facts({"walking": 0.9}, (Tracked(1, "person", WHOLE_PICTURE, ("Step",)),), {"person": 1})
    event = site.event("porch", "A <b>courier</b> came to the door.", start_s=7, facts=facts)
    assert site.get(f"events/{event['event_id']}/replay")["state"] == "recording"
    site.report("porch", *previews[80:])
    return event, video_of(site, event)


def test_images_are_encoded_from_3_s_before_to_3_s_after_with_ignored_zones_hidden(site, recorded):
    frames, replay = played(recorded[1]), site.get(f"events/{recorded[0]['event_id']}/replay")
    assert_shows_4_to_11_s(frames)
    assert np.abs(np.diff(frames[0][1][48, 5:35, 0].astype(int))).max() < 20
    assert (replay["start_s"], replay["frames"][0]["t_s"], replay["frames"][0]["objects"][0]["zones"]) == (
        4,
        7,
        ["Step"],
    )


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
def test_h264_is_copied_with_its_b_frames_and_starts_between_key_frames(site, tmp_path, suffix):
    path = write_video(tmp_path / f"a.{suffix}", [grey(number / FPS) for number in range(13 * FPS)], FPS)
    with Video(path) as video:
        copier, packets = PacketCopier(video.track), video.packets
        video.packets = lambda: (copier.offer(packet) or packet for packet in packets())
        reports = [Packets(copier.due_at(frame)) for frame in video.frames_of(video._arrivals())]
    site.report(suffix, *reports, Packets(copier.rest()))
    frames = played(video_of(site, site.event(suffix, "A cat is sitting.", start_s=7)))
    assert_shows_4_to_11_s(frames)
    assert len(frames) >= 70


def test_a_source_that_comes_back_with_an_earlier_clock_is_recorded_afresh(site):
    async def push(frames, first_s):
        async with site.service.hub.pushed("again") as stream:
            for number, frame in enumerate(frames):
                stream.record_image(first_s + number / FPS, jpeg(frame))

    site.run(push([grey(0)], 500))
    site.run(push([grey(number / FPS) for number in range(13 * FPS)], 0))
    assert_shows_4_to_11_s(played(video_of(site, site.event("again", "A cat is sitting.", start_s=7))))


def test_a_video_has_ranges_and_the_access_rules_of_a_picture(site, recorded):
    path, outsider = f"events/{recorded[0]['event_id']}", site.api_with(site.token("view", "yard"))
    part = site.api.get(f"{path}/video.mp4?download=true", headers={"Range": "bytes=4-7"})
    assert (part.status_code, part.content, part.headers["content-disposition"][:10]) == (206, b"ftyp", "attachment")
    paths = f"{path}/video.mp4", f"{path}/replay", f"report.html?event={recorded[0]['event_id']}"
    assert [outsider.get(one).status_code for one in paths] == [404] * 3


def test_a_tape_is_bounded():
    tape = Tape()
    for t_s in range(100):
        tape.add(CodedFrame(t_s, bytes(MOST_BYTES // 50), t_s % 10 == 0, (2, 2)))
    assert [frame.t_s for frame in tape.cut(0, 100)] == [*range(50, 100)]
    tape.forget_before(75)
    assert tape.cut(0, 100)[0].t_s == 70


def test_video_goes_first_by_size_room_and_age_and_a_kill_leaves_no_part_of_one(tmp_path, monkeypatch):
    folder, free_bytes = tmp_path / "videos", [10**12]
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=free_bytes[0]))
    with gateway(tmp_path) as site:
        ids = [site.event("door", "A cat is sitting.")["event_id"] for _ in range(5)]

    def kept():
        return [event_id for event_id in ids if videos.path(event_id).exists()]

    with closing(Store(tmp_path / "seesay.db")) as store:
        videos = Videos(folder, store.database, timedelta(days=1), 450)
        for event_id in ids:
            (folder / "new").write_bytes(bytes(100))
            videos.add(event_id, 0, folder / "new")
        assert kept() == ids[1:]
        free_bytes[0] = LEFT_FREE_BYTES - 50
        videos.give_way()
        assert kept() == ids[2:]
        free_bytes[0] = 10**12
        videos.path(ids[2]).rename(folder / f"{ids[2]}.unfinished")
        videos = Videos(folder, store.database, timedelta(0), 450)
        assert (len([*folder.iterdir()]), videos.total_bytes) == (2, 200)
        videos.remove_expired()
        assert not kept() and store.history.size()[0] == 5


def test_history_is_filtered_by_tag_object_and_zone(site, recorded):
    site.event("porch", "A car is driving.", start_s=20, facts=Facts({"driving": 0.9}, (), {"vehicle": 1}))
    for narrowing in ({"tag": "walking"}, {"object": "person"}, {"zone": "step"}, {"zone": "Step", "q": "door"}):
        assert [one["event_id"] for one in site.get("events", **narrowing)["events"]] == [recorded[0]["event_id"]]
    assert site.get("digest", tag="driving")["streams"][0]["events"] == 1
    assert not site.get("events", tag="walk")["events"] and not site.get("events", tag="driving", zone="Step")["events"]


def test_a_search_is_not_padded_with_events_whose_pictures_only_resemble_it(site):
    def happen(text, best_logit):
        record = replace(analysed(0, 0, text).record, vector=vector_of("a person fell"), best_logit=best_logit)
        ended = Ended(0, 0, 1, WHOLE_PICTURE, text, 0.9)
        site.report("ward", Started(0, 0, WHOLE_PICTURE, None), Analysed(0, record), ended)

    for text, margin in (("A person is sitting.", -2.5), ("A person fell.", -5), ("A person is bending.", 0)):
        happen(text, LOGIT_SCALE - margin)
    found = site.get("events", q="someone fell", stream="ward")["events"]
    assert {one["text"] for one in found} == {"A person fell.", "A person is bending."}
    assert site.get("events", q="a giraffe", stream="ward")["events"] == []


def test_a_report_holds_all_that_it_shows_and_captions_stay_text(site, recorded):
    ids = [recorded[0]["event_id"], site.event("lawn", "A fox is sitting.")["event_id"]]
    page = site.api.get("report.html", params={"event": ids, "time_zone": "Asia/Tokyo"}).raise_for_status().text
    sources = [b64decode(one) for one in re.findall(r'src="data:[\w/]+;base64,([^"]*)"', page)]
    assert sorted(sources) == sorted([JPEG, JPEG, recorded[1]]) and page.count("src=") == 3
    assert "&lt;b&gt;courier" in page and "JST" in page and page.count("No video is kept.") == 1


def test_an_alert_is_mailed_with_its_picture_and_link_once_the_server_is_back(site):
    port = free_port()
    url = f"mailto://{HOST}:{port}?from=seesay@cams.example&to=secret-guard@cams.example&format=text"
    assert site.api.post("notifiers", json={"name": "wrong", "url": "what://ever"}).status_code == 422
    guard, other = (site.api.post("notifiers", json={"name": name, "url": url}).json() for name in ("guard", "other"))
    assert "not delivered" in site.api.post(f"notifiers/{guard['id']}/test").json()["problem"]
    rule = site.api.post("rules", json={"phrase": "a person fell", "notify": [guard["id"]]}).json()
    event = site.event("stairs", "A person fell.")
    assert [one["waiting"] for one in site.get("notifiers")["notifiers"]] == [1, 0]
    with mailbox(port) as mails:
        (mail,) = eventually(lambda: mails)
        assert site.api.post(f"notifiers/{other['id']}/test").json() == {"problem": None} and len(mails) == 2
    assert mail["subject"] == "stairs: a person fell" and next(mail.iter_attachments()).get_content() == JPEG
    assert f"https://cams.example/seesay/#event/{event['event_id']}" in mail.get_body().get_content()
    assert "secret" not in site.api.get("notifiers").text
    site.api.delete(f"notifiers/{guard['id']}").raise_for_status()
    assert site.get("rules")["rules"] == [rule | {"notify": []}]


def test_a_webhook_has_a_name_and_headers_whose_values_stay_secret(site):
    with receiver(lambda _: (200, b"")) as hook:
        settings = {"url": hook.url, "name": "gate", "headers": {"X-Key": "sesame"}}
        assert site.api.post("webhooks", json=settings | {"headers": {"X-Key": "a\r\nb: c"}}).status_code == 422
        site.api.post("webhooks", json=settings).raise_for_status()
        site.api.post("rules", json={"phrase": "a horse"})
        site.event("field", "A horse is walking.")
        assert eventually(lambda: hook.requests)[0].headers["X-Key"] == "sesame"
    listed = site.api.get("webhooks").text
    assert "gate" in listed and "X-Key" in listed and "sesame" not in listed


def test_an_assistant_learns_who_came_to_the_door_and_sees_no_other_camera(tmp_path):
    async def ask(token, *calls):
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http,
            Client(streamable_http_client(f"{site.url}/v1/mcp", http_client=http)) as client,
        ):
            assert all(tool.annotations.read_only_hint for tool in (await client.list_tools()).tools)
            return [await client.call_tool(*call) for call in calls]

    with gateway(tmp_path) as site:
        door, safe = (site.event(name, f"A courier came to the {name}.") for name in ("door", "safe"))
        for name in ("door", "safe"):
            site.report(name, heard(f"Who came to the door? Asks the {name}."))
        today = {"within": {"period": "today"}}
        *answers, picture, hidden, refused = asyncio.run(
            ask(
                site.token("view", "door"),
                ("search_events", {"query": "who came to the door", **today}),
                ("list_cameras", {}),
                ("read_digest", today),
                ("count_activity", today),
                *(("see_picture", {"event_id": event["event_id"]}) for event in (door, safe)),
                ("search_events", {"within": {"cameras": ["safe"]}}),
            )
        )
        assert [one["text"] for one in answers[0].structured_content["events"]] == [door["text"]]
        assert [one["stream"] for one in answers[0].structured_content["utterances"]] == ["door"]
        assert all("door" in one.content[0].text and "safe" not in one.content[0].text for one in answers)
        assert picture.content[0].data == b64encode(JPEG).decode() and hidden.is_error
        assert refused.is_error and "does not cover" in refused.content[0].text
        assert site.api_with(site.token("push", "door")).post("mcp", json={}).status_code == 403
