"""The dashboard and the players behind a real nginx, which is given the lines of the docs."""

import re
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import AsyncMock
from urllib.parse import urljoin

import m3u8
import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.rig.loopback import free_port, nginx, program
from seesay.broadcast.segments import Segment
from seesay.ipc.links import Preview
from seesay_models.events import Captioned, Started
from seesay_models.picture import WHOLE_PICTURE
from tests.media import jpeg, street
from tests.stand_ins import eventually, gateway

DOCS = Path(__file__).parents[2] / "docs/operations.md"
# Unlike a loopback address, a name gets no `Sec-Fetch-Site` over plain HTTP.
NAME = "cameras.test"
OTHER_PAGE = 'location / { default_type text/html; return 200 "Another program"; }'
BORROW = """async ([url, token]) => {
    const opens = (query) => new Promise((resolve) => {
        const socket = new WebSocket(`${url.replace("http", "ws")}/v1/captions${query}`);
        socket.onopen = socket.onerror = ({ type }) => resolve(type === "open");
    });
    const shows = new Promise((resolve) => {
        const image = Object.assign(new Image(), { src: `${url}/v1/streams/door/picture` });
        image.onload = image.onerror = ({ type }) => resolve(type === "load");
    });
    await fetch(`${url}/sign-out`, { method: "POST", mode: "no-cors", credentials: "include" });
    return [await opens(""), await opens(`?token=${token}`), await shows];
}"""

pytestmark = pytest.mark.needs("nginx", "chromium")


@pytest.mark.parametrize(("scheme", "path"), [("https", "/seesay"), ("http", "")])
def test_everything_works_on_another_port_and_under_a_path(tmp_path, monkeypatch, scheme, path):
    for loop in ("run", "screen"):
        monkeypatch.setattr(f"seesay.clips.queue.ClipQueue.{loop}", AsyncMock())
    expect.set_options(timeout=30_000)
    lines, is_https = re.search(r"```nginx\n(.+?)```", DOCS.read_text(), re.DOTALL)[1], scheme == "https"
    (tmp_path / "other").mkdir()
    with ExitStack() as parts:
        site = parts.enter_context(gateway(tmp_path))
        lines = lines.replace("/seesay", path).replace("http://127.0.0.1:8000", site.url)
        url = f"{scheme}://{NAME}:{parts.enter_context(nginx(tmp_path, lines, https=is_https))}{path}"
        other_url = f"{scheme}://{NAME}:{parts.enter_context(nginx(tmp_path / 'other', OTHER_PAGE, https=is_https))}"
        browser = parts.enter_context(sync_playwright()).chromium.launch(
            executable_path=program("chromium"),
            args=[f"--host-resolver-rules=MAP {NAME} 127.0.0.1", "--no-proxy-server"],
        )
        operator, audience = (browser.new_context(ignore_https_errors=True) for _ in range(2))
        site.api.put("streams/show", json={"url": f"rtmp://127.0.0.1:{free_port()}/in", "hls": True})
        site.event("door", "Somebody came.")
        site.report("door", Preview(1.0, jpeg(street())))

        page = operator.new_page()
        page.goto(f"{url}/#sign-in={site.service.access.sign_in_code}")
        expect(page.locator("#latest")).to_contain_text("Somebody came.")
        assert page.url == f"{url}/"
        assert [(one["secure"], one["path"]) for one in operator.cookies()] == [(is_https, path or "/")]
        with page.expect_response(f"{url}/v1/events/*/picture*") as key_frame:
            site.event("door", "Somebody left.")
        expect(page.locator("#latest")).to_contain_text("Somebody left.")
        assert key_frame.value.ok
        expect(page.get_by_role("article", name="door").locator("img")).to_be_visible()

        check_an_upload(page, url)
        playlist, overlay = addresses_for_an_audience(page, url)
        check_hls(site, audience.new_page(), url, playlist)
        check_the_overlay(site, audience.new_page(), overlay)

        other = operator.new_page()
        other.goto(other_url)
        assert other.evaluate(BORROW, [url, site.token("view", "door")]) == [False] * 3

        page.get_by_role("link", name="/docs").click()
        page.get_by_text("/v1/whoami").click()
        page.get_by_role("button", name="Try it out").click()
        with page.expect_response(f"{url}/v1/whoami") as tried:
            page.get_by_role("button", name="Execute").click()
        assert tried.value.json()["role"] == "admin"
        assert page.goto(f"{url}/v1/streams/?a=1").url == f"{url}/v1/streams?a=1"

        page.goto(url)
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("button", name="Sign in")).to_be_visible()
        assert operator.cookies() == []


def check_an_upload(page, url):
    page.get_by_role("button", name="Clips").click()
    with page.expect_response(lambda answer: answer.request.method == "POST") as upload:
        page.locator("#file").set_input_files({"name": "a.mp4", "mimeType": "video/mp4", "buffer": bytes(2**21)})
    expect(page.locator("#clip-list")).to_contain_text("a.mp4")
    assert urljoin(upload.value.url, upload.value.headers["location"]) == f"{url}/v1/clips/{upload.value.json()['id']}"


def addresses_for_an_audience(page, url):
    page.get_by_role("button", name="Settings").click()
    form = page.locator("#new-token")
    form.locator("[name=name]").fill("audience")
    form.locator("[name=role]").select_option("play")
    form.locator("[name=streams]").fill("show, door")
    form.get_by_role("button").click()
    expect(shown := page.locator("#token-secret code")).to_have_count(5)
    token, player, playlist, _, overlay = shown.all_inner_texts()
    assert player == f"{url}/player?stream=show&token={token}"
    assert playlist == f"{url}/v1/streams/show/hls/master.m3u8?token={token}"
    assert overlay == f"{url}/overlay?stream=door&token={token}"
    return playlist, overlay


def check_hls(site, page, url, master):
    async def publish():
        hls = site.service.broadcasts.by_stream["show"].hls
        hls.hold(Segment(0, 2, False, (64, 36), b"header", b"video"))
        hls.advance(2, {})

    def read(address):
        return page.evaluate("async (address) => (await fetch(address)).text()", address)

    site.run(publish())
    page.goto(f"{url}/healthz")
    listed = m3u8.loads(read(master))
    for part, start in ((listed.playlists[0], "video"), (listed.media[0], "WEBVTT")):
        playlist = urljoin(master, part.uri)
        assert read(urljoin(playlist, m3u8.loads(read(playlist)).segments[0].uri)).startswith(start)


def check_the_overlay(site, page, address):
    def is_shown():
        """Said anew each time, since a cue that comes before the socket is open is missed."""
        now_s = site.service.hub.streams["door"].now_s(1) + 1
        shot = Started(now_s, now_s, WHOLE_PICTURE, None), Captioned(now_s, now_s, "Somebody waves.", 1)
        site.report("door", Preview(now_s, jpeg(street())), *shot)
        page.wait_for_timeout(300)
        return "Somebody waves." in page.locator("#cue").inner_text()

    page.goto(address)
    eventually(is_shown)
