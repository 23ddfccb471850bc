"""The stages of captioning, over a batch of streams. The per-frame lane has chosen the frames."""

from collections.abc import Callable, Mapping, Sequence

from seesay_models.boundaries.decode_points import DecodePoint, MotionEnded
from seesay_models.captions.analysis import analyse
from seesay_models.captions.captioner import Captioner
from seesay_models.captions.task import Task
from seesay_models.models import Models
from seesay_models.runtime.batches import Batch

Fail = Callable[[Captioner, Exception], None]
"""Is told of a stream whose work raised. The others go on."""
HasTime = Callable[[bool], bool]
"""For the decoder, given whether a caption would be vague without it."""


def step(
    models: Models,
    points: Mapping[Captioner, DecodePoint],
    has_time: HasTime = lambda _: True,
    fail: Fail | None = None,
) -> None:
    """One decode point of each stream."""
    tasks = Batch(points, fail).each(lambda captioner: Task(captioner, points[captioner])).values()
    batch = Batch(tasks, fail and (lambda task, error: fail(task.captioner, error)))
    analyse(models, batch)  # detect, track, embed, retrieve
    batch.each(Task.caption_findings)  # claim, verify, select, render
    if has_time(any(task.is_vague for task in tasks)):
        batch.ask(models.decoder.encode, Task.pictures_to_describe, Task.note_picture)
        batch.ask(models.decoder.write, Task.prompts, Task.note_sentences)
        batch.ask(models.embedder.phrases, Task.phrases_to_verify)
    batch.each(Task.finish)  # the same, with the decoder's claims


def offer(
    models: Models,
    points: Mapping[Captioner, DecodePoint],
    has_time: HasTime = lambda _: True,
    fail: Fail | None = None,
) -> list[Captioner]:
    """Steps over the points that are worth it, and returns their streams."""
    chosen = Batch(points, fail).each(lambda captioner: captioner.worth_analysing(points[captioner]))
    step(models, {captioner: own[0] for captioner, own in chosen.items() if len(own) > 1}, lambda _: False, fail)
    step(models, {captioner: own[-1] for captioner, own in chosen.items() if own}, has_time, fail)
    return [captioner for captioner, own in chosen.items() if own]


def end(ended: Mapping[Captioner, Sequence[MotionEnded]], fail: Fail | None = None) -> None:
    """Final captions, from the evidence that there is."""
    Batch(ended, fail).each(lambda captioner: captioner.end(*ended[captioner]))
