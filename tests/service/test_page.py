import base64
import re

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.loopback import camera, mediamtx, program, receiver
from benchmarks.running import TOKEN, running_service
from seesay_models.records import Facts
from seesay_models.runtime.samples import sample_video
from tests.stand_ins import gateway

CHROMIUM = program("chromium")
FAKE_WEBCAM = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
SENTENCE = re.compile(r"[A-Z].+\.")

pytestmark = pytest.mark.needs("chromium")


def test_the_demo_page_signs_in_once_and_captions_the_demo_and_a_webcam(tmp_path):
    expect.set_options(timeout=60_000)
    with running_service(tmp_path, "demo", SEESAY_TOKEN="") as service, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FAKE_WEBCAM)
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(service.sign_in_link)
        demo = page.get_by_role("article", name="demo")
        expect(demo.locator("img")).to_have_js_property("naturalWidth", 640)
        expect(demo.locator(".captions")).to_contain_text(SENTENCE)
        expect(page.locator("#latest li").first).to_contain_text(SENTENCE)

        page.get_by_text("Use my webcam").click()
        expect(page.get_by_role("article", name="webcam").locator(".captions")).to_contain_text(SENTENCE)
        page.get_by_text("Stop my webcam").click()
        expect(page.get_by_role("button", name="Use my webcam")).to_be_visible()
        token = (tmp_path / "data/admin-token").read_text().strip()
        history = httpx.get(f"{service.url}/v1/events?stream=webcam", headers={"Authorization": f"Bearer {token}"})
        assert history.json()["events"]

        stranger = browser.new_page()
        stranger.goto(service.sign_in_link)
        expect(stranger.get_by_role("alert")).to_contain_text("has been used")
        stranger.get_by_label("admin token").fill(token)
        stranger.get_by_role("button", name="Sign in").click()
        expect(stranger.get_by_role("article", name="demo")).to_be_visible()
        assert errors == []
    assert "Traceback" not in service.log.read_text()


def test_a_dropped_clip_plays_with_captions_and_a_timeline(service):
    expect.set_options(timeout=120_000)
    name = "<img src=x onerror=alert(1)>.mp4"
    with sync_playwright() as playwright:
        page, errors = playwright.chromium.launch(executable_path=CHROMIUM).new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(service.url)
        page.get_by_label("admin token").fill(TOKEN)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("button", name="Clips")).to_be_visible()
        dropped = page.evaluate_handle(
            """([name, content]) => {
                const dropped = new DataTransfer();
                dropped.items.add(new File([Uint8Array.from(atob(content), (letter) => letter.charCodeAt(0))], name));
                return dropped;
            }""",
            [name, base64.b64encode(sample_video("bikes.mp4").read_bytes()).decode()],
        )
        page.dispatch_event("body", "drop", {"dataTransfer": dropped})
        expect(page.get_by_role("progressbar", name=f"Captioning {name}")).to_be_visible()
        expect(page.locator("#summary")).to_contain_text(SENTENCE)

        video, last = page.locator("video"), page.locator("#timeline button").last
        expect(video).to_have_js_property("videoWidth", 640)
        last.click()
        expect(last).to_have_attribute("aria-current", "true")
        cues = "video => [...video.textTracks[0].activeCues].map((cue) => cue.text)"
        (cue,) = video.evaluate(cues)
        assert " ".join(cue.split()) in " ".join(page.locator("#clip-events").inner_text().split())

        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("listitem").filter(has_text=name).get_by_role("button", name="Delete").click()
        expect(page.get_by_text(name)).to_have_count(0)
        expect(page.locator("#player")).to_be_hidden()
        assert errors == []


@pytest.mark.needs("mediamtx", "ffmpeg")
def test_an_operator_adds_a_camera_is_alerted_searches_and_corrects_on_a_phone(service, tmp_path):
    expect.set_options(timeout=60_000)
    markup = "<img src=x onerror=alert(1)> is here."
    with mediamtx(tmp_path) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page, errors, hosts = browser.new_page(viewport={"width": 375, "height": 700}), [], set()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: hosts.update(re.findall(r"https?://[^/]+", request.url)[:1]))
        page.on("dialog", lambda dialog: dialog.accept())

        def press(name):
            page.get_by_role("button", name=name, exact=True).press("Enter")

        def go_to(view):
            press(view)
            assert page.evaluate("document.documentElement.scrollWidth") <= 375

        page.goto(service.url)
        page.get_by_label("admin token").fill(TOKEN)
        press("Sign in")
        expect(page.locator("#live")).to_be_visible()
        go_to("Alerts")
        page.get_by_label("Tell me when").fill("a person")
        page.get_by_label("Cameras, with commas").fill("Front door")
        press("Save rule")
        expect(page.locator("#rules li")).to_contain_text("Front door")

        go_to("Live")
        press("Add a camera")
        dialog, tile = page.get_by_role("dialog"), page.get_by_role("article", name="Front door")
        dialog.get_by_label("Name", exact=True).fill("Front door")
        dialog.get_by_label("Address").fill("srt://127.0.0.1:1")
        press("Save camera")
        expect(dialog.get_by_role("alert")).to_contain_text("MediaMTX")
        dialog.get_by_label("Address").fill(server.url("rtsp", "door"))
        press("Save camera")
        expect(tile).to_contain_text("404")
        with camera(sample_video("carphone_pristine.mp4"), server.url("rtsp", "door")):
            expect(page.get_by_role("log")).to_contain_text("a person · Front door")
            expect(tile.locator("img")).to_be_visible()
            press("Zones Front door")
            for key in ("Enter", "ArrowLeft", "Enter", "ArrowUp", "Enter"):
                page.locator("canvas").press(key)
            dialog.get_by_label("Name of the new zone").fill("<b>hedge")
            press("Ignore this zone")
            press("Save zones")
            expect(dialog).to_be_hidden()
        zones = service.api().get("streams/Front door").json()["zones"]
        assert zones == [{"mode": "ignore", "points": [[0.5, 0.5], [0.45, 0.5], [0.45, 0.45]], "name": "<b>hedge"}]
        press("Remove Front door")
        expect(tile).to_have_count(0)

        go_to("History")
        page.get_by_label("Camera", exact=True).fill("Front door")
        page.get_by_role("searchbox").fill("a man in a car")
        press("Search")
        expect(page.locator("#found")).to_contain_text("Best matches")
        expect(page.locator("#past img").first).not_to_have_js_property("naturalWidth", 0)
        page.locator("#past button").first.press("Enter")
        dialog.get_by_label("Caption").fill(markup)
        press("Correct and remember")
        expect(dialog).to_be_hidden()
        expect(page.locator("#past li").first).to_contain_text(markup)
        press("Digest")
        expect(page.locator("#digest")).to_contain_text(markup)

        go_to("Settings")
        expect(page.locator("#standing")).to_contain_text("removed after 30 days")
        page.locator("#memory li").filter(has_text=markup).get_by_role("button").press("Enter")
        expect(page.locator("#memory")).not_to_contain_text(markup)
        page.goto(f"{service.url}/docs")
        expect(page.get_by_text("/v1/rules/try").first).to_be_visible()
        assert (errors, hosts) == ([], {service.url})


def test_a_users_own_dashboard_subscribes_with_a_view_token_and_cannot_borrow_the_cookie(tmp_path):
    script = """async ([url, token]) => {
        const { Seesay } = await import(`${url}/web/seesay.js`);
        const seesay = new Seesay(url, { token });
        const heard = await new Promise((resolve) => seesay.subscribe(resolve, { after: 0 }));
        const borrowed = await fetch(`${url}/v1/events`, { credentials: "include" }).then(({ ok }) => ok, () => false);
        const socket = new WebSocket(`${url.replace("http", "ws")}/v1/captions`);
        const opened = await new Promise((resolve) => (socket.onopen = socket.onerror = ({ type }) => resolve(type)));
        return [heard.stream, (await seesay.events()).map(({ stream }) => stream), borrowed, opened];
    }"""
    with (
        receiver(lambda _: (200, b"")) as site,
        gateway(tmp_path, allowed_origins=[site.url]) as running,
        sync_playwright() as playwright,
    ):
        for stream in ("vault", "door"):
            running.event(stream, "A person is walking.")
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        assert page.request.post(f"{running.url}/sign-in", data={"secret": TOKEN}).ok
        page.goto(site.url)
        assert page.evaluate(script, [running.url, running.token("view", "door")]) == ["door", ["door"], False, "error"]


def test_an_events_dialog_shows_its_tags_and_counts_as_text(tmp_path):
    with gateway(tmp_path) as site, sync_playwright() as playwright:
        site.event("hall", "A person fell.", facts=Facts({"fall": 0.91, "<b>down": 0.8}, (), {"person": 2}))
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.request.post(f"{site.url}/sign-in", data={"secret": TOKEN})
        page.goto(site.url)
        page.locator("#latest").get_by_text("A person fell.").click()
        expect(page.get_by_role("dialog").get_by_role("listitem")).to_have_text(
            ["fall 91%", "<b>down 80%", "person \u00d7 2"]
        )


def test_an_event_that_was_not_examined_is_marked_even_once_a_person_has_worded_it(tmp_path):
    with gateway(tmp_path) as site, sync_playwright() as playwright:
        site.event("hall", "A cat is sitting.")
        site.unexamined_event("hall", start_s=2)
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.request.post(f"{site.url}/sign-in", data={"secret": TOKEN})
        page.goto(site.url)
        expect(page.locator(".tile .unexamined")).to_have_text("This event was not examined.")
        expect(page.locator("#latest li")).to_have_class(["unexamined", ""])
        page.locator("#latest .unexamined").click()
        expect(page.get_by_role("dialog")).to_contain_text("does not know what happened")
        page.get_by_role("dialog").get_by_role("textbox").fill("The cat left.")
        page.keyboard.press("Enter")
        expect(page.locator("#latest .unexamined")).to_contain_text(re.compile("The cat left.*not examined"))


def test_editing_a_feed_keeps_its_restream_and_only_a_play_token_comes_with_its_addresses(tmp_path):
    feed = {"url": "rtmp://127.0.0.1:1/in", "hls": True, "restream_url": "rtmp://127.0.0.1:1/key"}
    with gateway(tmp_path) as site, sync_playwright() as playwright:
        site.api.put("streams/show", json=feed)
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.request.post(f"{site.url}/sign-in", data={"secret": TOKEN})
        page.goto(site.url)
        page.get_by_role("button", name="Edit show").click()
        page.get_by_label("Delay").fill("6")
        page.get_by_role("button", name="Save camera").click()
        expect(page.get_by_role("dialog")).to_be_hidden()
        assert site.service.cameras.settings["show"].with_secrets().items() >= (feed | {"delay_s": 6}).items()

        page.get_by_role("button", name="Settings").click()
        form = page.locator("#new-token")
        for made, (role, addresses) in enumerate((("view", 0), ("play", 2)), 1):
            form.locator("[name=name]").fill(role)
            form.locator("[name=role]").select_option(role)
            form.locator("[name=streams]").fill("show")
            form.locator("[name=streams]").press("Enter")
            expect(page.locator("#tokens li")).to_have_count(made)
            expect(shown := page.locator("#token-secret code")).to_have_count(1 + addresses)
        expect(form.locator("[name=name]")).to_be_empty()
        token, player, overlay = shown.all_inner_texts()
        assert player == f"{site.url}/v1/streams/show/hls/master.m3u8?token={token}"
        assert overlay == f"{site.url}/overlay?stream=show&token={token}"
