"""A real service on loopback, for benchmarks and tests."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

TOKEN = "a-token-for-loopback"
START_TIMEOUT_S = 900


@dataclass(frozen=True)
class Service:
    process: subprocess.Popen[bytes]
    url: str
    sign_in_link: str
    ready_s: float
    log: Path

    def api(self, token: str = TOKEN) -> httpx.Client:
        return httpx.Client(base_url=f"{self.url}/v1/", headers={"Authorization": f"Bearer {token}"}, timeout=60)

    def processes(self) -> list[psutil.Process]:
        gateway = psutil.Process(self.process.pid)
        return [gateway, *gateway.children(recursive=True)]


@contextmanager
def running_service(folder: Path, command: str = "serve", **variables: str) -> Iterator[Service]:
    log = folder / "service.log"
    arguments = [sys.executable, "-m", "seesay", command, "--port", "0", "--data-dir", folder / "data"]
    started = time.monotonic()
    with log.open("w") as output:
        environment = os.environ | {"SEESAY_TOKEN": TOKEN} | variables
        process = subprocess.Popen(arguments, env=environment, stdout=output, stderr=output)
    try:
        while not (link := re.search(r"(http://\S+)/#sign-in=\S+", log.read_text())):
            if process.poll() is not None or time.monotonic() - started > START_TIMEOUT_S:
                raise RuntimeError(f"The service did not start:\n{log.read_text()}")
            time.sleep(0.05)
        yield Service(process, link[1], link[0], time.monotonic() - started, log)
    finally:
        process.terminate()
        try:
            process.wait(60)
        finally:
            process.kill()
