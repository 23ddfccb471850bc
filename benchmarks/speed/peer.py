"""An OpenAI-compatible vision server under a load of streams, each asking for a caption at every decode point."""

import asyncio
import base64
import time
from collections.abc import Callable

import httpx
import numpy as np

from benchmarks.rig.baseline import MAX_NEW_TOKENS, QUESTION
from benchmarks.rig.programmes import FPS
from seesay_models.boundaries.decode_points import DECODE_INTERVAL_S


def peer_holds(url: str, model: str, jpegs: list[bytes], length_s: float, most_age_s: float) -> Callable[[int], bool]:
    """A stream sends its newest frame, and skips the decode points that pass while it waits."""

    async def stream(http: httpx.AsyncClient, first: int) -> list[float]:
        started, ages_s = time.monotonic(), []
        while (t_s := time.monotonic() - started) < length_s:
            picture = base64.b64encode(jpegs[(first + int(t_s * FPS)) % len(jpegs)]).decode()
            content = [
                {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{picture}"}},
                {"type": "text", "text": QUESTION},
            ]
            asked = {"model": model, "temperature": 0, "max_tokens": MAX_NEW_TOKENS}
            answer = await http.post(
                "chat/completions", json=asked | {"messages": [{"role": "user", "content": content}]}
            )
            answer.raise_for_status()
            ages_s.append(time.monotonic() - started - t_s)
            await asyncio.sleep(DECODE_INTERVAL_S - ages_s[-1])
        return ages_s

    async def all_ages_s(streams: int) -> np.ndarray:
        async with httpx.AsyncClient(base_url=url, timeout=120, limits=httpx.Limits(max_connections=None)) as http:
            firsts = (number * len(jpegs) // streams for number in range(streams))
            return np.concatenate(await asyncio.gather(*(stream(http, first) for first in firsts)))

    def is_held(streams: int) -> bool:
        ages_s = asyncio.run(all_ages_s(streams))
        age_s = np.percentile(ages_s, 95)
        print(f"  {streams} streams: age p95 {age_s:.2f} s; {len(ages_s) / length_s:.1f} captions a second", flush=True)
        return bool(age_s < most_age_s)

    return is_held
