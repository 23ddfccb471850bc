"""Which parts of a frame the models are shown."""

import numpy as np

from seesay_models.boundaries.lane import Observation
from seesay_models.boundaries.tracker import Span
from seesay_models.picture import WHOLE_PICTURE, Region, view_around
from seesay_models.scene.detector import Detection
from seesay_models.scene.motion import camera_moves, largest_blob, outside
from seesay_models.scene.names import KINDS
from seesay_models.scene.tracks import Track
from seesay_models.zones import covered, masking

# The least side of a close view, in shares of the picture's shorter side, and the area past which it is no closer.
CLOSE_SHARE, MAX_CLOSE_AREA = 0.45, 0.6
# In a view this small, a decoder that is shown the whole frame misses what happens.
SMALL_VIEW_AREA = 0.35
FIGURE_SCORE, MOVING_CHANGE = 0.7, 0.05
# In whole blocks changed. Less is an insect.
MIN_BLOB_MOTION, MAX_BLOB_AREA = 0.3, 0.3


def visible_part(seen: Observation) -> Region:
    """Less the margins that zones hide, so that no model describes the mask."""
    zones = masking(seen.picture.zones)
    if not zones or not (visible := covered(zones, 96, 96, 0.2)).any():
        return WHOLE_PICTURE
    (top, bottom), (left, right) = (np.flatnonzero(visible.any(axis))[[0, -1]] / 96 for axis in (1, 0))
    return Region(float(left), float(top), float(right - left) + 1 / 96, float(bottom - top) + 1 / 96)


def close_view(region: Region | None, seen: Observation) -> Region:
    frame, view = visible_part(seen), region and view_around(region, seen.picture.pixels, CLOSE_SHARE)
    return view if view and view.area <= MAX_CLOSE_AREA * frame.area else frame


def centre_of_action(figures: list[Track], span: Span, motion: np.ndarray) -> Region | None:
    """The people who move; or else whatever moves, with any who were just lost there; or else those who are there."""
    people = [track for track in figures if track.kind == "person"]
    near = [track for track in people if track.motion.change >= MOVING_CHANGE and track.box.overlap(span.focus)]
    boxes = [track.box for track in near if not track.misses]
    if not boxes and motion.sum() >= MIN_BLOB_MOTION:
        blob = largest_blob(motion)
        boxes = [blob[0] if blob and near else span.focus, *(track.box for track in near)]
    boxes = boxes or [track.box for track in people]
    return Region.enclosing(boxes) if boxes else None


def share_of_motion(region: Region, motion: np.ndarray) -> float:
    return float(motion[~outside(motion, [region])].sum() / motion.sum())


def stray_blob(seen: Observation, motion: np.ndarray, found: list[Detection]) -> Region | None:
    """The largest patch of motion that is on no figure."""
    boxes = [one.box for one in found if one.name in KINDS and one.score >= FIGURE_SCORE]
    blob = largest_blob(motion * outside(motion, boxes))
    is_stray = blob and blob[1] >= max(MIN_BLOB_MOTION, 0.2 * motion.sum()) and blob[0].area <= MAX_BLOB_AREA
    return blob[0] if blob and is_stray and not camera_moves(seen, boxes) else None


def someone_low(figures: list[Track], view: Region, seen: Observation) -> Region | None:
    """Outside the close view, as is someone who stays down while others move."""
    height, width = seen.picture.pixels.shape[:2]
    boxes = (track.box for track in figures if track.kind == "person" and track.box.y + track.box.h < 0.98)
    return next(
        (box for box in boxes if box.w * width > 1.3 * box.h * height and box.overlap(view) < box.area / 2), None
    )
