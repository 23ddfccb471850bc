"""The dashboard against a gateway without models, in one browser."""

import re
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.rig.loopback import HOST, program, receiver
from benchmarks.rig.running import TOKEN
from seesay.ipc.links import Preview
from seesay_models.events import Ended, Started
from seesay_models.picture import WHOLE_PICTURE, Region
from seesay_models.records import Facts, Tracked
from tests.media import jpeg
from tests.stand_ins import JPEG, eventually, gateway, heard

FAKE_WEBCAM = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
PHONE = {"width": 390, "height": 700}
PICTURE = jpeg(np.full((72, 128, 3), 128, np.uint8))
NOWHERE = f"rtsp://{HOST}:1/a"
STEP = {"mode": "watch", "points": [[0.1, 0.1], [0.9, 0.1], [0.5, 0.9]], "name": "Step"}
FALL = Facts({"fall": 0.91}, (Tracked(1, "person", Region(0.25, 0.25, 0.5, 0.5), ("Step",)),), {"person": 1})

pytestmark = pytest.mark.needs("chromium")


@pytest.fixture(scope="module")
def window():
    """Of a phone's size, with a clock that a test can put forward. A new one would cost each test a second."""
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=[*FAKE_WEBCAM, "--disable-gpu"])
        context = browser.new_context(viewport=PHONE, timezone_id="UTC")
        context.clock.install()
        context.new_page()  # holds it open
        yield context


@pytest.fixture
def site(tmp_path):
    with gateway(tmp_path) as running:
        yield running


@pytest.fixture
def page(window, site):
    with window.new_page() as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    window.clear_cookies()
    assert errors == []


def visit(page, site, address="", token=TOKEN):
    page.request.post(f"{site.url}/sign-in", data={"secret": token})
    page.goto(f"{site.url}/{address}")


def button(part, name):
    return part.get_by_role("button", name=name, exact=True)


def in_time(page, locator):
    """Hurries the page's clock until it is there."""
    eventually(lambda: page.clock.fast_forward(2000) or locator.is_visible())


class Held:
    """Requests that get no answer until the test lets them through."""

    def __init__(self, page, pattern, method="GET"):
        self.page, self.routes, self.is_holding = page, [], True
        page.route(pattern, lambda route: self._take(route, method))

    def _take(self, route, method):
        if self.is_holding and route.request.method == method:
            self.routes.append(route)
        else:
            route.fallback()

    def wait(self):
        eventually(lambda: self.page.evaluate("0") or self.routes)

    def release(self):
        self.wait()
        self.is_holding = False
        for route in self.routes:
            route.fallback()


def test_a_double_or_impatient_click_signs_in_pages_and_saves_once(site, page):
    for start_s in range(3):
        site.event("hall", f"A cat is sitting, {start_s}.", start_s=2 * start_s)
    sockets = []
    page.on("websocket", lambda socket: sockets.append(socket))
    page.route("**/v1/events?*limit=48", lambda route: route.fallback(url=route.request.url.replace("=48", "=1")))
    page.goto(f"{site.url}/#history")
    page.get_by_label("admin token").fill(TOKEN)
    signing_in = Held(page, "**/sign-in?", "POST")
    button(page, "Sign in").dblclick()
    button(page, "Sign in").click()
    signing_in.release()

    paging = Held(page, re.compile("before="))
    button(page, "Show more").dblclick()
    button(page, "Show more").click()
    paging.release()
    expect(page.locator("#past .text")).to_have_text(["A cat is sitting, 2.", "A cat is sitting, 1."])

    button(page, "Alerts").click()
    button(page, "Add a rule").click()
    page.get_by_label("Tell me when").fill("a dog")
    saving = Held(page, "**/v1/rules?", "POST")
    button(page, "Save rule").dblclick()
    page.get_by_label("Tell me when").press("Enter")
    saving.release()
    expect(page.locator("#rules li")).to_have_count(1)
    eventually(lambda: page.evaluate("0") or sockets)
    assert [len(one) for one in (signing_in.routes, paging.routes, saving.routes, sockets)] == [1] * 4


def test_a_double_click_starts_one_webcam_and_stop_releases_it_before_the_service_answers(site, page):
    page.route_web_socket("**/frames?", lambda socket: None)
    page.add_init_script(
        """const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        window.tracks = [];
        navigator.mediaDevices.getUserMedia = (asked) =>
            open(asked).then((camera) => (tracks.push(...camera.getTracks()), camera));"""
    )
    visit(page, site)
    button(page, "Use my webcam").dblclick()
    button(page, "Stop my webcam").dispatch_event("click", {"detail": 2})  # a second click that lands late
    button(page, "Stop my webcam").click()
    assert page.evaluate("tracks.map((track) => track.readyState)") == ["ended"]
    expect(button(page, "Use my webcam")).to_be_visible()


def test_a_rule_shows_how_it_was_understood_and_an_abandoned_edit_overwrites_nothing(site, page):
    site.event("door", "A cat is sitting.")
    site.api.put("streams/door/zones", json={"zones": [STEP]})
    site.api.post("rules", json={"phrase": "someone at the step for 2 minutes", "min_count": 2})
    visit(page, site, "#alerts")
    dialog, understood = page.get_by_role("dialog"), page.locator("#understood")
    phrase, duration = dialog.get_by_label("Tell me when"), dialog.get_by_label("For at least")
    button(page, "Edit").click()
    expect(duration).to_have_value("120")
    phrase.fill("someone")
    expect(understood).to_have_text("Fires when “a person” is seen, 2 or more at once.")
    expect(duration).to_have_value("0")
    page.keyboard.press("Escape")

    button(page, "Add a rule").click()
    phrase.fill("a person for a long time")
    expect(understood).to_contain_text("Give the time as “For at least, seconds”")
    button(dialog, "Loitering").click()
    expect(duration).to_have_value("60")
    dialog.get_by_label("Zone").first.select_option("Step")
    dialog.get_by_role("checkbox", name="door").check()
    button(dialog, "Try on history").click()
    expect(dialog.get_by_role("alert")).to_contain_text("cannot be tried")
    button(dialog, "Save rule").click()
    expect(page.locator("#rules li")).to_have_count(2)
    saved = [(one["zone"], one["min_duration_s"], one["streams"]) for one in site.get("rules")["rules"]]
    assert saved == [("Step", 120, []), ("Step", 60, ["door"])]


def test_an_event_shows_its_tags_as_text_and_only_a_changed_caption_is_a_correction(site, page):
    text = "A person in a long coat fell beside the stairs while carrying two boxes."
    site.event("hall", text, facts=Facts({"fall": 0.91, "<b>down": 0.8}, (), {"person": 2}))
    site.unexamined_event("hall", start_s=2)
    corrections = []
    page.on("request", lambda request: request.method == "PATCH" and corrections.append(request.post_data_json))
    visit(page, site)
    dialog, caption = page.get_by_role("dialog"), page.get_by_role("dialog").get_by_role("textbox")
    expect(page.locator(".tile .unexamined")).to_have_text("This event was not examined.")
    expect(page.locator("#latest li")).to_have_class(["unexamined", ""])
    page.locator("#latest").get_by_text(text).click()
    expect(dialog.get_by_role("listitem")).to_have_text(["fall 91%", "<b>down 80%", "person \u00d7 2"])
    assert caption.evaluate("field => [field.scrollWidth - field.clientWidth, field.clientHeight > 50]") == [0, True]
    caption.press("Enter")
    button(dialog, "Close").click()
    expect(page).to_have_url(f"{site.url}/")

    page.locator("#latest .unexamined").click()
    expect(dialog).to_contain_text("does not know what happened")
    caption.fill("The cat left.")
    caption.press("Enter")
    expect(page.locator("#latest .unexamined")).to_contain_text(re.compile("The cat left.*not examined"))
    assert corrections == [{"text": "The cat left."}]


def test_the_page_recovers_from_failed_requests_at_load_and_no_tile_is_live_while_the_service_hangs(site, page):
    site.event("hall", "A cat is sitting.")
    live = {"streams": [site.get("streams/hall") | {"state": "live"}]}
    page.route("**/v1/streams?", lambda route: route.fulfill(json=live))
    page.route_web_socket("**/v1/captions?*", lambda socket: None)
    for path in ("whoami?", "streams?", "events?limit=40", "rules?"):
        page.route(re.compile(f"/v1/{re.escape(path)}$"), lambda route: route.abort(), times=1)
    site.api.post("rules", json={"phrase": "a dog"})
    visit(page, site, "#alerts")
    in_time(page, page.locator("#rules li"))
    button(page, "Live").click()
    in_time(page, page.locator("#latest li"))
    in_time(page, page.locator(".state", has_text="live"))

    hanging = Held(page, "**/v1/streams?")
    eventually(lambda: page.clock.fast_forward(2000) or hanging.routes)
    in_time(page, page.locator(".state", has_text="unknown"))
    expect(page.get_by_text("may be out of date")).to_be_visible()
    hanging.is_holding = False
    in_time(page, page.locator(".state", has_text="live"))


def test_each_failed_upload_is_named_a_clip_opens_in_sight_and_a_revoked_token_is_told(site, page):
    clip = {"status": "done", "summary": "A cat.", "duration_s": 1, "events": [], "chapters": [], "objects": []}
    clips = [clip | {"id": f"c{number}", "source": f"{number}.mp4"} for number in range(30)]
    page.route("**/v1/clips?*", lambda route: route.fulfill(json={"clips": clips}))
    page.route("**/v1/clips/c20?", lambda route: route.fulfill(json=clips[20]))
    page.route("**/v1/clips", lambda route: route.fulfill(status=413, json={"detail": "It is too large."}))
    visit(page, site, token=site.token("clips"))
    expect(page.locator("#drop")).to_be_visible()
    page.locator("#file").set_input_files([{"name": name, "mimeType": "video/mp4", "buffer": b"0"} for name in "ab"])
    expect(page.locator("#uploading li")).to_have_text([re.compile(f"^{name}.*too large") for name in "ab"])
    button(page, "20.mp4").click()
    expect(page.locator("#video-frame")).to_be_in_viewport(ratio=0.95)
    expect(page).to_have_url(re.compile("#clips/c20$"))

    button(page, "Dismiss").first.click()
    button(page, "Dismiss").click()
    site.api.delete("tokens/clips")
    expect(page.get_by_role("alert")).to_contain_text("was revoked")
    expect(button(page, "Sign in")).to_be_visible()


def test_an_alert_stays_in_sight_until_it_is_dismissed_also_across_reloads(site, page):
    site.api.post("rules", json={"phrase": "a person", "cooldown_s": 0})
    for start_s in range(10):
        site.event("yard", "A cat is sitting.", start_s=2 * start_s)
    visit(page, site)
    page.locator("#latest li").nth(9).scroll_into_view_if_needed()
    event = site.event("door", "A person is walking.", shows="a person")
    alarm = page.get_by_role("log").get_by_text("a person · door")
    expect(alarm).to_be_in_viewport()
    assert page.evaluate("scrollY") > 300
    page.reload()
    button(page.get_by_role("log"), "Show").click()
    expect(page.get_by_role("dialog")).to_contain_text("The rule: a person")
    expect(page).to_have_url(re.compile(f"#event/{event['event_id']}$"))
    page.go_back()
    button(page, "Dismiss").click()
    page.reload()
    expect(page.locator("#latest .alert")).to_have_count(1)
    expect(alarm).to_have_count(0)


def test_history_has_pickers_and_addresses_and_its_digest_is_of_the_list(site, page):
    site.event("Back hall", "A person fell.", facts=FALL)
    site.event("yard", "A cat is sitting.", topic="cat sitting")
    del site.service.hub.streams["Back hall"]
    visit(page, site)
    listed, digest = page.locator("#past .text"), page.locator("#digest")
    button(page, "History").click()
    page.get_by_role("combobox", name="Camera").select_option("Back hall")
    expect(listed).to_have_text(["A person fell."])
    site.event("Back hall", "A dog is running.", topic="dog running", start_s=2)
    button(page, "Digest").click()
    expect(digest).to_contain_text("Back hall: 2 events.")
    expect(listed).to_have_count(2)

    page.get_by_role("searchbox").fill("a giraffe")
    button(page, "Search").click()
    page.reload()
    expect(page.locator("#found")).to_have_text("Nothing fits “a giraffe”")
    expect(page.get_by_role("searchbox")).to_have_value("a giraffe")
    expect(page.get_by_role("combobox", name="Camera")).to_have_value("Back hall")
    assert not digest.is_visible() and not button(page, "Digest").is_visible()
    page.go_back()
    expect(listed).to_have_count(2)
    page.get_by_text("Tag, object and zone").click()
    page.get_by_role("combobox", name="Tag").fill("fall")
    button(page, "Digest").click()
    expect(digest).to_contain_text("Back hall: 1 event.")
    expect(listed).to_have_text(["A person fell."])

    listed.click()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    button(page, "Live").click()
    page.go_back()
    expect(listed).to_be_visible()


def test_speech_is_shown_as_text_searched_and_alerted(site, page):
    line = {"start_s": 0, "end_s": 1, "text": "<i>Hi</i>"}
    clip = {"id": "c", "source": "a.mp4", "duration_s": 1, "events": [], "chapters": [], "objects": []}
    page.route("**/v1/clips/c?", lambda route: route.fulfill(json=clip | {"transcript": [line]}))
    site.report("desk", heard("Help yourself."))
    visit(page, site, "#alerts")
    dialog = page.get_by_role("dialog")
    button(page, "Add a rule").click()
    dialog.get_by_label("Tell me when").fill('someone says "help"')
    expect(dialog.get_by_label("When these words are said")).to_be_checked()
    button(dialog, "Try on history").click()
    expect(page.locator("#tried")).to_have_text("It would have fired 1 time in the last 1 utterance.")
    button(dialog, "Save rule").click()
    expect(page.locator("#rules li")).to_have_count(1)

    button(page, "Live").click()
    site.report("desk", heard("<b>Please</b>", 70, ends=False), heard("help me.", 71))
    expect(page.get_by_role("article", name="desk").locator(".speech")).to_have_text("<b>Please</b> help me.")

    page.goto(f"{site.url}/#history?q=help me")
    expect(page.locator("#said q")).to_have_text(["<b>Please</b> help me."])
    page.goto(f"{site.url}/#event/{site.get('alerts')['alerts'][0]['event_id']}")
    expect(dialog).to_contain_text('The rule: someone says "help"')
    page.goto(f"{site.url}/#clips/c")
    expect(page.locator("#clip-events q")).to_have_text(["<i>Hi</i>"])


def test_a_bar_of_the_chart_narrows_the_period_and_chosen_events_make_a_report(site, page):
    for start_s, text in enumerate(("A cat is sitting.", "A dog is running.", "A person fell.")):
        site.event("door", text, start_s=start_s)
    hour = (datetime.now(UTC) - timedelta(hours=2)).replace(minute=0, second=0, microsecond=0)
    for _ in range(3):
        site.service.arrivals.note_arrival("gate", hour + timedelta(minutes=5), "person", "")
    site.run(site.service.arrivals.write())
    visit(page, site, "#history")
    page.get_by_label("report: A cat").check()
    page.get_by_label("report: A person").check()
    with page.expect_download() as saved:
        button(page, "Download a report").click()
    report = saved.value.path().read_text()
    assert saved.value.suggested_filename == "seesay-report.html"
    assert "A cat is sitting." in report and "A person fell." in report and "A dog" not in report

    page.get_by_role("button", name=re.compile("gate .* person \u00d7 3")).click()
    expect(page.locator("#past li")).to_have_count(0)
    expect(page.locator("#arrivals")).to_have_text("Arrivals: person \u00d7 3")
    expect(page.get_by_label("From", exact=True).first).to_have_value(f"{hour:%Y-%m-%dT%H:%M}")


def test_a_notifications_link_signs_in_waits_for_the_event_and_plays_it_with_boxes(site, page):
    frames = [Preview(number / 4, PICTURE, is_recorded=True) for number in range(52)]
    site.report("porch", *frames[:32])
    event = site.event("porch", "A person fell.", start_s=7, facts=FALL)
    page.goto(f"{site.url}/#event/{event['event_id']}")
    page.get_by_label("admin token").fill(TOKEN)
    button(page, "Sign in").click()
    dialog, video = page.get_by_role("dialog"), page.locator("#replay")
    expect(dialog).to_contain_text("still being recorded")
    site.report("porch", *frames[32:])
    eventually(lambda: site.get(f"events/{event['event_id']}/replay")["state"] == "ready")
    in_time(page, video)
    expect(video).not_to_have_js_property("currentTime", 0)
    video.evaluate("video => { video.pause(); video.currentTime = 3.2; }")
    expect(page.locator("#replay-caption")).to_have_text("A person fell.")
    expect(dialog.locator("polygon")).to_have_attribute("points", "32,18 96,18 96,54 32,54")
    with page.expect_download() as saved:
        button(dialog, "Download the video").click()
    assert re.fullmatch(r"porch .*\.mp4", saved.value.suggested_filename)

    site.report("porch", Started(99, 20, WHOLE_PICTURE, None, JPEG))
    page.goto(f"{site.url}/#event/{site.service.hub.streams['porch']._open[99].start.event_id}")
    expect(dialog).to_contain_text("still going on")
    site.report("porch", Ended(99, 20, 21, WHOLE_PICTURE, "A cat left.", 0.9))
    in_time(page, button(dialog, "Correct and remember"))
    page.goto(f"{site.url}/#event/gone")
    expect(dialog.get_by_role("alert")).to_contain_text("no such event")


def test_an_offline_cameras_zones_open_need_an_area_and_show_on_the_tile(site, page):
    site.report("gate")
    site.api.put("streams/door/zones", json={"zones": [STEP]})
    site.event("door", "A cat is sitting.")
    site.report("door", Preview(1.0, PICTURE))
    visit(page, site)
    expect(page.get_by_role("article", name="door").locator("svg")).to_have_text("Step")
    button(page, "Zones gate").click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_be_visible()  # a key press, unlike a click, does not wait for it
    for keys, then in ((("Enter", "ArrowLeft", "Enter", "ArrowLeft", "Enter"), "no area"), (("ArrowUp", "Enter"), "")):
        for key in keys:
            page.locator("canvas").press(key)
        button(dialog, "Watch this zone").click()
        expect(dialog.locator(".banner")).to_contain_text(then)
    button(dialog, "Save zones").click()
    in_time(page, page.get_by_role("article", name="gate").get_by_text("1 zone"))


def test_a_feeds_addresses_stay_on_its_camera_with_a_preview_and_the_overlay_fits_in_portrait(site, page):
    feed = {"url": f"rtmp://{HOST}:1/in", "hls": True, "restream_url": f"rtmp://{HOST}:1/key"}
    site.api.put("streams/show", json=feed)
    cue = '{"type": "cue", "start_s": 0, "end_s": 600, "lines": ["A woman is waving from a window somewhere."]}'
    page.route_web_socket(re.compile("/cues"), lambda socket: socket.send(cue))
    visit(page, site)
    button(page, "Edit show").click()
    page.get_by_label("Delay").fill("7")
    page.get_by_label("Keep a video").uncheck()
    expect(page.get_by_label("Transcribe speech")).not_to_be_checked()
    page.get_by_label("Transcribe speech").check()
    button(page, "Save camera").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    kept = feed | {"delay_s": 7, "record": False, "speech": True}
    assert site.service.cameras.settings["show"].with_secrets().items() >= kept.items()

    button(page, "Share show").click()
    button(page, "Make addresses").click()
    expect(shown := page.get_by_role("dialog").locator("code")).to_have_count(3)
    overlay, player, playlist = shown.all_inner_texts()
    (token,) = parse_qs(urlsplit(overlay).query)["token"]
    assert player == f"{site.url}/player?stream=show&token={token}"
    assert playlist == f"{site.url}/v1/streams/show/hls/master.m3u8?token={token}"
    assert [(one["role"], one["streams"]) for one in site.get("tokens")["tokens"]] == [("play", ["show"])]
    page.reload()
    button(page, "Share show").click()
    expect(shown).to_have_text([overlay, player, playlist])
    expect(page.frame_locator("iframe").locator("#cue")).to_contain_text("waving")
    button(page, "Close").click()
    site.api.delete(f"tokens/{site.get('tokens')['tokens'][0]['name']}")
    button(page, "Share show").click()
    expect(button(page, "Make addresses")).to_be_visible()

    page.goto(overlay)
    expect(page.locator("#cue span")).to_be_in_viewport(ratio=1)


def test_a_token_for_a_mistyped_camera_is_asked_about_and_only_a_play_token_comes_with_addresses(site, page):
    site.report("show")
    visit(page, site, "#settings")
    form = page.locator("#new-token")
    form.get_by_label("Name", exact=True).fill("typo")
    form.get_by_label("not listed").fill("shwo")
    with page.expect_event("dialog", lambda question: question.dismiss() or True) as asked:
        form.get_by_role("button").click(no_wait_after=True)
    assert "No camera is named shwo" in asked.value.message
    form.get_by_label("not listed").clear()
    for made, (role, addresses) in enumerate((("view", 0), ("play", 1)), 1):
        expect(form).not_to_have_attribute("aria-busy", "true")
        form.locator("[name=name]").fill(role)
        form.locator("[name=role]").select_option(role)
        form.get_by_role("checkbox", name="show").check()
        form.get_by_role("button").click()
        expect(page.locator("#tokens li")).to_have_count(made)
        expect(shown := page.locator("#token-secret code")).to_have_count(1 + addresses)
    expect(form.locator("[name=name]")).to_be_empty()
    token, overlay = shown.all_inner_texts()
    assert overlay == f"{site.url}/overlay?stream=show&token={token}"


def test_problems_are_told_in_the_pages_own_words(site, page):
    visit(page, site)
    dialog, problem = page.get_by_role("dialog"), page.get_by_role("alert")
    button(page, "Add a camera").click()
    dialog.get_by_label("Name", exact=True).fill(" ")
    dialog.get_by_label("Address", exact=True).fill(NOWHERE)
    button(dialog, "Save camera").click()
    expect(problem).to_contain_text("Name: Use letters and digits.")
    dialog.get_by_label("Name", exact=True).fill("gate")
    dialog.locator("summary").click()
    dialog.get_by_label("Delay").fill("99")
    dialog.locator("summary").click()
    button(dialog, "Save camera").click()
    expect(problem).to_contain_text("Delay, seconds: ")
    expect(dialog.get_by_label("Delay")).to_be_focused()

    page.goto(f"{site.url}/#alerts")
    button(page, "Add a rule").click()
    dialog.get_by_label("Tell me when").fill("a dog")
    dialog.get_by_label("Only at certain hours").check()
    page.locator("#days input").evaluate_all("boxes => boxes.forEach((box) => box.click())")
    button(dialog, "Save rule").click()
    expect(problem).to_have_text("Days: Choose at least one.")
    page.route("**/v1/rules?", lambda route: route.abort(), times=1)
    button(dialog, "Save rule").click()
    expect(problem).to_have_text("The service does not answer. Try again in a moment.")

    page.goto(f"{site.url}/#history?stream=gone")
    button(page, "SRT").click()
    expect(problem).to_have_text("There has been no stream named gone.")


def test_webhooks_are_told_apart_and_a_notifier_is_tested_and_chosen_for_a_rule(site, page):
    with receiver(lambda _: (200, b"")) as phone:
        for path in "ab":
            site.api.post("webhooks", json={"url": f"{phone.url}/{path}"})
        visit(page, site, "#settings")
        form = page.locator("#new-webhook")
        form.get_by_label("Name").fill("Alarm panel")
        form.get_by_label("address").fill(f"{phone.url}/c")
        form.get_by_label("headers").fill("X-Key: hunter2")
        form.get_by_role("button").click()
        expect(webhooks := page.locator("#webhooks li")).to_have_count(3)
        expect(webhooks.filter(has_text="Alarm panel")).to_contain_text("with X-Key")
        assert len(set(webhooks.all_inner_texts())) == 3

        form = page.locator("#new-notifier")
        form.get_by_label("Name").fill("My phone")
        form.get_by_label("address").fill(f"{phone.url.replace('http', 'json')}/hunter2")
        form.get_by_role("button").click()
        expect(page.locator("#notifiers li")).to_contain_text("My phone")
        assert "hunter2" not in page.locator("#settings").inner_text()
        page.goto(f"{site.url}/#alerts")
        button(page, "Add a rule").click()
        button(page, "A fall").click()
        page.get_by_role("checkbox", name="My phone").check()
        button(page.get_by_role("dialog"), "Test My phone").click()
        expect(page.get_by_role("dialog")).to_contain_text("The test was sent.")
        button(page, "Save rule").click()
        expect(page.locator("#rules li")).to_contain_text("notifies My phone")


def test_a_users_own_dashboard_subscribes_with_a_view_token_and_cannot_borrow_the_cookie(window, tmp_path):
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
        window.new_page() as page,
    ):
        for stream in ("vault", "door"):
            running.event(stream, "A person is walking.")
        assert page.request.post(f"{running.url}/sign-in", data={"secret": TOKEN}).ok
        page.goto(site.url)
        assert page.evaluate(script, [running.url, running.token("view", "door")]) == ["door", ["door"], False, "error"]
