"""What becomes of a camera's login when the camera is edited."""

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.rig.loopback import HOST
from benchmarks.rig.running import TOKEN
from seesay.camera_settings import CameraSettings
from tests.service.test_page import CHROMIUM
from tests.stand_ins import gateway

IN_FIELDS = {"url": "rtsp://cam.test/a", "username": "admin", "password": "p@ss"}
IN_ADDRESS = {"url": "rtsp://admin:p%40ss@cam.test/a"}
IN_BOTH = IN_FIELDS | {"url": "rtsp://older:one@cam.test/a"}


def login_of(camera):
    address = camera.remote().address
    return address.username, address.password


@pytest.mark.parametrize("stored", [IN_FIELDS, IN_ADDRESS, IN_BOTH])
@pytest.mark.parametrize(
    ("changes", "login"),
    [
        ({"hls": True}, ("admin", "p@ss")),
        ({"url": "rtsp://cam.test/b"}, ("admin", "p@ss")),
        ({"url": "https://CAM.test:8443/b"}, ("admin", "p@ss")),
        ({"password": "new"}, ("admin", "new")),
        ({"url": "rtsp://root:new@cam.test/a"}, ("root", "new")),
        ({"url": "rtsp://root:new@other.test/a"}, ("root", "new")),
        ({"url": "rtsp://other.test/a", "username": "root", "password": "new"}, ("root", "new")),
        ({"url": "rtsp://other.test/a", "username": None, "password": None}, ("", "")),
        ({"username": None, "password": None}, ("", "")),
    ],
)
def test_a_login_stays_with_its_host_until_another_is_typed(stored, changes, login):
    changed = CameraSettings(**stored).changed(changes)
    assert login_of(changed) == login_of(CameraSettings(**changed.with_secrets())) == login


def test_another_host_needs_its_own_login(tmp_path):
    with gateway(tmp_path) as site:
        site.api.put("streams/a", json={"url": f"rtsp://admin:hunter2@{HOST}:1/a"})
        for changes in ({}, {"username": "root"}, {"password": "new"}):
            reply = site.api.patch("streams/a", json={"url": "rtsp://localhost:1/a"} | changes)
            assert reply.status_code == 422 and "Give the user name and password" in reply.json()["detail"]
        assert site.get("streams/a")["camera"]["address"] == f"rtsp://{HOST}:1"
        site.api.put("streams/a", json={"url": f"rtsp://{HOST}:1/a"})
        assert site.api.patch("streams/a", json={"url": "rtsp://localhost:1/a"}).is_success


@pytest.mark.needs("chromium")
def test_the_dashboard_keeps_a_login_and_asks_for_one_for_another_host(tmp_path):
    with gateway(tmp_path) as site, sync_playwright() as playwright:
        site.api.put("streams/door", json={"url": f"rtsp://admin:hunter2@{HOST}:1/a"})
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        page.request.post(f"{site.url}/sign-in", data={"secret": TOKEN})
        page.goto(site.url)
        dialog, cameras = page.get_by_role("dialog"), site.service.cameras.settings

        def move_to(url):
            page.get_by_role("button", name="Edit door").click()
            dialog.get_by_label("Address", exact=True).fill(url)
            page.get_by_role("button", name="Save camera").click()

        move_to(f"rtsp://{HOST}:2/b")
        expect(dialog).to_be_hidden()
        assert login_of(cameras["door"]) == ("admin", "hunter2")
        move_to("rtsp://localhost:2/b")
        expect(dialog.get_by_role("alert")).to_contain_text("Give the user name and password")
        page.get_by_label("Clear the stored login").check()
        page.get_by_role("button", name="Save camera").click()
        expect(dialog).to_be_hidden()
        assert cameras["door"].remote().address.whole == "rtsp://localhost:2/b"
