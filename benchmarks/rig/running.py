"""A real service on loopback, for benchmarks and tests."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

TOKEN = "a-token-for-loopback"
START_TIMEOUT_S = 900


@dataclass(frozen=True)
class Service:
    process: psutil.Popen
    url: str
    sign_in_link: str
    ready_s: float
    log: Path

    def api(self, token: str = TOKEN) -> httpx.Client:
        return httpx.Client(base_url=f"{self.url}/v1/", headers={"Authorization": f"Bearer {token}"}, timeout=60)

    def metrics(self) -> list[Sample]:
        families = text_string_to_metric_families(self.api().get(f"{self.url}/metrics").text)
        return [sample for family in families for sample in family.samples]

    def processes(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def worker(self) -> psutil.Process:
        """The uploads' process is as large, and runs at idle priority."""
        return max(self.process.children(), key=lambda child: (-child.nice(), child.memory_info().rss))

    def memory_mb(self) -> float:
        """A page that several processes share is counted once."""
        total = 0
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss
        return total / 1e6


def start_service(folder: Path, command: str = "serve", module: str = "seesay", **variables: str) -> psutil.Popen:
    """On any free port, unless SEESAY_PORT is among the variables."""
    environment = os.environ | {"SEESAY_TOKEN": TOKEN, "SEESAY_PORT": "0"} | variables
    with (folder / "service.log").open("w") as log:
        arguments = [sys.executable, "-m", module, command, "--data-dir", folder / "data"]
        return psutil.Popen(arguments, env=environment, stdout=log, stderr=log)


@contextmanager
def running_service(folder: Path, command: str = "serve", **variables: str) -> Iterator[Service]:
    started, log = time.monotonic(), folder / "service.log"
    process = start_service(folder, command, **variables)
    try:
        while not (link := re.search(r"(http://\S+)/#sign-in=\S+", log.read_text())):
            if process.poll() is not None or time.monotonic() - started > START_TIMEOUT_S:
                raise RuntimeError(f"The service did not start:\n{log.read_text()}")
            time.sleep(0.05)
        yield Service(process, link[1], link[0], time.monotonic() - started, log)
    finally:
        stop(process)


def stop(process: psutil.Popen) -> None:
    with suppress(psutil.NoSuchProcess):
        process.terminate()
        try:
            process.wait(60)
        finally:
            process.kill()
