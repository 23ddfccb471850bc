"""Captions the command line's files in a child process, so that one which crashes a decoder costs only itself."""

import asyncio
import multiprocessing
import os
import sys
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import aclosing
from functools import cache
from typing import TYPE_CHECKING

from tqdm import tqdm

from seesay.ipc.supervisor import kill_children
from seesay.settings import Settings
from seesay_client.clips import ClipRequest, VideoResult
from seesay_client.frames import InputError
from seesay_client.video import Video, is_camera
from seesay_models.errors import ModelError
from seesay_models.options import ModelOptions
from seesay_models.runtime.parent import follow_parent

if TYPE_CHECKING:
    from seesay.facts import CaptionedVideo
    from seesay_models.models import Models

# A fork starts at once, and has the pipes that a shell gave for files.
FORKING = multiprocessing.get_context("fork")


class FileCaptioner:
    def __init__(self, settings: Settings, request: ClipRequest, live: bool) -> None:
        self._settings, self._length = settings, request.length
        self._arguments = settings.model_options().model_dump_json(), request, live
        self._child: ProcessPoolExecutor | None = None

    def caption(self, source: str) -> VideoResult:
        """Raises InputError for whatever goes wrong with this file, and ModelError if no file can be captioned."""
        video = self._in_child(source)
        if self._settings.rewriter_url:
            asyncio.run(self._reword(video))
        return video.result

    async def _reword(self, video: "CaptionedVideo") -> None:
        from seesay.rewriter.recorded import reword_clip
        from seesay.rewriter.rewriter import Rewriter

        rewriter = Rewriter(self._settings)
        async with aclosing(rewriter.server):
            await reword_clip(rewriter, video, self._length)

    def _in_child(self, source: str) -> "CaptionedVideo":
        name = os.fsencode(source).decode(errors="backslashreplace")
        self._child = self._child or ProcessPoolExecutor(1, FORKING, follow_parent)
        try:
            return self._child.submit(_caption, source, name, *self._arguments).result()
        except (InputError, ModelError):
            raise
        except BrokenProcessPool:
            self.close()
            raise InputError(f"{name} crashed the process that read it, or memory ran out.") from None
        except Exception as error:
            self.close()
            raise InputError(f"{name} cannot be captioned: {type(error).__name__}: {error}") from None

    def close(self) -> None:
        kill_children()
        if self._child:
            self._child.shutdown()
        self._child = None


@cache
def announced_models(options_json: str) -> "Models":
    from seesay_models.models import Models

    models = Models(ModelOptions.model_validate_json(options_json))
    print(*models.placements(), sep="\n", file=sys.stderr)
    return models


def _caption(source: str, name: str, options_json: str, request: ClipRequest, live: bool) -> "CaptionedVideo":
    if is_camera(source):
        raise InputError("`seesay caption` takes files. For a camera or an address, use `seesay watch`.")
    with Video(source, name) as video:  # a file that cannot be opened fails before the models load
        from seesay.clips.recorded import caption_as_live, caption_video

        models = announced_models(options_json)
        with tqdm(desc=video.name, total=1, bar_format="{l_bar}{bar}| {remaining}", leave=False, disable=None) as bar:

            def report(share: float) -> None:
                bar.update(share - bar.n)

            return (caption_as_live if live else caption_video)(models, video, request, report)
