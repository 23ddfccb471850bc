import asyncio
import signal
import time

import httpx
import pytest

from benchmarks.rig.running import TOKEN, running_service
from seesay.ipc import supervisor
from seesay_client import Client, EventEnd
from tests.media import is_of_the_man, jpeg, man_in_car
from tests.stand_ins import eventually


@pytest.fixture(autouse=True)
def quick_checks(monkeypatch):
    monkeypatch.setattr(supervisor, "SILENT_CHECKS", 3, raising=False)


def status_of(target, *arguments):
    return asyncio.run(asyncio.wait_for(supervisor.run_child(target, *arguments), 30))


def test_a_suspended_process_is_killed():
    assert status_of(signal.raise_signal, signal.SIGSTOP) == -signal.SIGKILL


def test_a_process_that_hangs_in_a_library_is_killed():
    assert status_of(exec, "import ctypes; ctypes.PyDLL(None).pause()") == -signal.SIGKILL


def test_a_process_that_only_waits_is_left_alone():
    assert status_of(time.sleep, 4.5) == 0


@pytest.mark.slow
def test_a_suspended_worker_or_lane_is_named_and_started_again(tmp_path):
    with running_service(tmp_path, "demo") as service:

        def outlives(process):
            process.suspend()
            try:
                eventually(lambda: "worker stopped" in (service.api().get("streams/demo").json().get("problem") or ""))
                return "worker stopped" in httpx.get(f"{service.url}/readyz").text and not process.is_running()
            finally:
                if process.is_running():
                    process.kill()

        assert outlives(max(service.worker().children(), key=lambda child: child.memory_info().rss))
        eventually(lambda: not service.api().get("streams/demo").json().get("problem"))
        assert outlives(service.worker())
        messages = Client(service.url, TOKEN).push("door", [(0, jpeg(man_in_car()))])
        assert [bool(is_of_the_man(one.text)) for one in messages if isinstance(one, EventEnd)] == [True]
