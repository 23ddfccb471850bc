import asyncio
import signal
import time

import pytest

from seesay import supervisor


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
