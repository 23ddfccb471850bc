import json
import time
from datetime import timedelta
from unittest.mock import patch

import httpx
import pytest
from sqlalchemy.exc import OperationalError
from websockets.sync.client import connect

from benchmarks.rig.running import TOKEN
from tests.stand_ins import gateway

PAGE = {"Origin": "https://cameras.test:8443", "Host": "cameras.test"}


def sign_in(site, secret=TOKEN, **headers):
    answer = httpx.post(f"{site.url}/sign-in", json={"secret": secret}, headers=headers).raise_for_status()
    return {"Cookie": answer.headers["set-cookie"].partition(";")[0]}


def statuses(site, *browsers):
    return [httpx.get(f"{site.url}/v1/whoami", headers=headers).status_code for headers in browsers]


def feed_of(site, browser):
    return connect(f"{site.url.replace('http', 'ws')}/v1/captions", additional_headers=browser)


def test_signing_out_ends_that_sign_in_with_its_sockets_and_no_other(tmp_path):
    with gateway(tmp_path) as site:
        leaving, staying = sign_in(site), sign_in(site)
        with feed_of(site, leaving) as ended, feed_of(site, staying) as kept:
            assert httpx.post(f"{site.url}/sign-out", headers=leaving).status_code == 204
            assert statuses(site, leaving, staying) == [401, 200]
            assert json.loads(ended.recv(10))["code"] == "revoked" and list(ended) == []
            site.event("door", "A person.")
            assert json.loads(kept.recv(10))["stream"] == "door"
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("seesay.db*"))
    assert staying["Cookie"].partition("=")[2].encode() not in stored
    with gateway(tmp_path) as site:
        assert statuses(site, leaving, staying) == [401, 200]


def test_a_sign_in_is_void_for_good_once_its_token_is_revoked_or_the_admin_token_changes(tmp_path):
    with gateway(tmp_path) as site:
        admin, revoked = sign_in(site), sign_in(site, site.token("view", "door"))
        site.api.delete("tokens/view")
        viewer = sign_in(site, site.token("view", "door"))
    with gateway(tmp_path) as site:
        assert statuses(site, admin, revoked, viewer) == [200, 401, 200]
    for admin_token in ("another", TOKEN):
        with patch("tests.stand_ins.TOKEN", admin_token), gateway(tmp_path) as site:
            assert statuses(site, admin, viewer) == [401, 401]


def test_sign_ins_expire_and_a_token_holds_only_so_many(tmp_path, monkeypatch):
    monkeypatch.setattr("seesay.routes.access.sign_ins.MOST_A_TOKEN", 2)
    with gateway(tmp_path) as site:
        admin, token = sign_in(site), site.token("view", "door")
        viewers = [sign_in(site, token) for _ in range(3)]
        monkeypatch.setattr("seesay.routes.access.sign_ins.LIFETIME", timedelta(seconds=0.1))
        brief = sign_in(site)
        time.sleep(0.1)
        assert statuses(site, admin, *viewers, brief) == [200, 401, 200, 200, 401]
    with gateway(tmp_path) as site:
        assert statuses(site, admin, *viewers, brief) == [200, 401, 200, 200, 401]


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_the_cookie_is_secure_when_the_browser_is_on_https(tmp_path, scheme):
    with gateway(tmp_path) as site:
        page = {"Origin": f"{scheme}://cameras.test", "Host": "cameras.test"}
        cookie = httpx.post(f"{site.url}/sign-in", json={"secret": TOKEN}, headers=page).headers["set-cookie"]
        assert ("; Secure" in cookie) == (scheme == "https") and "HttpOnly" in cookie


def test_a_sign_in_serves_only_the_origin_that_made_it(tmp_path):
    with gateway(tmp_path) as site:
        browser = sign_in(site, **PAGE) | {"Host": PAGE["Host"]}
        assert statuses(site, browser | PAGE, browser | {"Referer": f"{PAGE['Origin']}/seesay/"}) == [200, 200]
        for other in ("https://cameras.test", "https://cameras.test:9", "http://cameras.test:8443", "https://b.test"):
            assert statuses(site, browser | {"Origin": other}, browser | {"Referer": f"{other}/"}) == [403, 403]
            assert httpx.post(f"{site.url}/sign-out", headers=browser | {"Origin": other}).status_code == 403
        for foreign in ({"Origin": "https://b.test:8443"}, {"Sec-Fetch-Site": "same-site"}, {"Origin": "null"}):
            assert httpx.post(f"{site.url}/sign-in", json={"secret": TOKEN}, headers=PAGE | foreign).status_code == 403


def test_a_browser_can_sign_in_while_the_disk_is_full(tmp_path):
    full = OperationalError("INSERT", None, Exception("database or disk is full"))
    with gateway(tmp_path) as site, patch.object(site.service.store.database, "writing", side_effect=full):
        assert statuses(site, sign_in(site)) == [200]
