import json
import subprocess
import sys
from contextlib import ExitStack
from unittest.mock import AsyncMock, patch

import pytest
from websockets.sync.client import connect

from benchmarks.rig.loopback import receiver
from benchmarks.rig.running import TOKEN
from benchmarks.speed.peer import peer_holds
from seesay.ipc.links import Links, WorkerFailed, WorkerLost, WorkerReady
from seesay_models.events import Captioned, Close, Closed, Ended, Failed, Progress, Started
from seesay_models.picture import WHOLE_PICTURE
from tests.stand_ins import eventually, gateway


def pusher(site, name):
    url = f"{site.url.replace('http', 'ws')}/v1/streams/{name}/frames"
    return connect(url, additional_headers={"Authorization": f"Bearer {TOKEN}"}, proxy=None)


def tell(site, worker, report, session=None):
    async def receive():
        worker.listener(session, report)

    site.run(receive())


def fall_behind(site, *names):
    for name in names:
        site.report(name, *[Progress(4, 4, True)] * 20)


def test_a_lost_workers_streams_move_and_their_events_end_with_the_last_caption(tmp_path):
    with gateway(tmp_path, workers=2) as site, pusher(site, "a"), pusher(site, "b"):
        a, b = (site.service.hub.streams[name] for name in "ab")
        lost, session = a.worker, a.session
        assert lost is not b.worker
        site.report("a", Started(0, 0, WHOLE_PICTURE, None), Captioned(0, 1, "A dog runs.", 0.9))
        tell(site, lost, WorkerLost())
        tell(site, lost, WorkerFailed("The disk is gone."))
        eventually(lambda: a.worker is b.worker)
        tell(site, lost, Started(1, 2, WHOLE_PICTURE, None), session)
        assert [event["text"] for event in eventually(lambda: site.get("events")["events"])] == ["A dog runs."]
        assert not site.service.store.log.open_events()


def test_a_stream_that_fails_in_the_worker_ends_its_events_and_starts_afresh(tmp_path):
    with gateway(tmp_path) as site, pusher(site, "a"), pusher(site, "b"):
        a, b = (site.service.hub.streams[name] for name in "ab")
        failed, other = a.session, b.session
        site.report("a", Started(0, 0, WHOLE_PICTURE, None), Captioned(0, 1, "A dog runs.", 0.9), Failed("a fault"))
        assert [event["text"] for event in site.get("events")["events"]] == ["A dog runs."]
        eventually(lambda: a.session != failed and Close(failed) in a.worker.orders)
        assert b.session == other


def test_a_full_service_refuses_with_the_reason_and_a_returning_worker_relieves_it(tmp_path):
    with gateway(tmp_path, workers=2) as site:
        spare = eventually(lambda: site.service.workers.working[1:])[0]
        tell(site, spare, WorkerLost())
        with pusher(site, "a"), pusher(site, "b"), pusher(site, "c"):
            fall_behind(site, "a", "b")
            assert site.get("streams/a")["state"] == "behind"
            with pusher(site, "d") as refused:
                error = json.loads(refused.recv(10))
            assert error["code"] == "over_capacity" and "2 of its 3 streams" in error["message"]
            assert "capacity" in site.api.put("streams/d", json={"url": "rtsp://127.0.0.1:9/d"}).json()["detail"]
            tell(site, spare, WorkerReady([]))
            streams = site.service.hub.streams.values()
            eventually(lambda: fall_behind(site, "a", "b") or any(stream.worker is spare for stream in streams))


def test_a_stream_that_moves_still_hears_of_what_was_waiting_at_its_last_worker(tmp_path):
    with gateway(tmp_path, workers=2) as site:
        full, spare = eventually(lambda: len(site.service.workers.working) == 2 and site.service.workers.working)
        tell(site, spare, WorkerLost())
        with pusher(site, "a"), pusher(site, "b"), patch.object(full, "send", AsyncMock()):
            streams = site.service.hub.streams
            sessions = {name: streams[name].session for name in "ab"}
            tell(site, spare, WorkerReady([]))
            moved = eventually(lambda: fall_behind(site, "a", "b") or [n for n in "ab" if streams[n].worker is spare])[
                0
            ]
            fell = Started(0, 0, WHOLE_PICTURE, None), Ended(0, 0, 2, WHOLE_PICTURE, "A person fell.", 0.9), Closed()
            for report in fell:
                tell(site, full, report, sessions[moved])
            (event,) = eventually(lambda: site.get("events")["events"])
            assert (event["stream"], event["text"]) == (moved, "A person fell.")


def test_each_workers_streams_are_spread_over_its_lanes(tmp_path):
    with gateway(tmp_path, workers=2) as site, ExitStack() as pushers:
        eventually(lambda: len(site.service.workers.working) == 2)
        for name in "abcd":
            pushers.enter_context(pusher(site, name))
        streams = site.service.hub.streams.values()
        assert len({(stream.worker, Links("", 2).lane_of(stream.session)) for stream in streams}) == 4


@pytest.mark.needs("mediamtx", "ffmpeg", "ip", "unshare")
@pytest.mark.slow
def test_on_a_two_node_ray_cluster_a_dead_node_loses_no_final_and_its_streams_go_on():
    run = subprocess.run([sys.executable, "-m", "benchmarks", "cluster", "node"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    outcome = json.loads(run.stdout.splitlines()[-1])
    assert {name[:6] for name in outcome["captioned again, s"]} == {"pushed", "pulled"}
    assert outcome["without a final"] == outcome["finals that lost their caption"] == outcome["not in history"] == 0


@pytest.mark.needs("ip", "unshare")
@pytest.mark.slow
def test_files_and_uploads_use_both_nodes_of_a_ray_cluster_and_outlast_one():
    run = subprocess.run([sys.executable, "-m", "benchmarks", "cluster", "clips"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    outcome = json.loads(run.stdout.splitlines()[-1])
    assert outcome["nodes at work"] == outcome["uploads at once"] == 2
    assert outcome["files"] == outcome["uploads"] == [outcome["files"][0]] * 4 and "man" in outcome["files"][0]


def test_a_peer_is_asked_with_a_picture_at_each_decode_point():
    with receiver(lambda _: (200, b"{}")) as peer:
        assert peer_holds(f"{peer.url}/v1", "a-model", [b"picture"], 0.9, 30)(2)
    assert 2 <= len(peer.requests) <= 4 and peer.requests[0].path == "/v1/chat/completions"
    assert b"base64,cGljdHVyZQ==" in peer.requests[0].body
