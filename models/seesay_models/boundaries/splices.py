"""Training sequences whose boundaries are known because they are made here.

Real clips are frozen, played, panned and cut together. What moves in that clean sequence is the start label,
and its cuts are the end label. The model sees it through a bad camera.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from seesay_models.boundaries.change import INTERVAL_S, ChangeMap, thumbnail_of
from seesay_models.boundaries.signals import by_cell
from seesay_models.picture import Picture, resize

WIDTH, HEIGHT = 384, 256
FRAME_RATES = (30, 15, 15, 15, 10, 5, 3)
# Of a cell's pixels: less than this is the clip's own noise, and between the two the label is unsure.
STILL_SHARE, MOVING_SHARE = 0.004, 0.02

Clip = Sequence[Picture]


@dataclass(frozen=True)
class LabelledPicture:
    picture: Picture
    start: np.ndarray
    end: float


def spliced_sequence(clips: Sequence[Clip], frames: int, random: np.random.Generator) -> Iterator[LabelledPicture]:
    camera, teacher = BadCamera(random), ChangeMap()
    step_s = 1 / random.choice(FRAME_RATES)
    mean_shot_s = random.choice([2, 5, 100])
    bars = _bars(random)
    shot, t_s, cut_s = Shot(clips, random), 0.0, -np.inf
    for number in range(frames):
        elapsed_s = step_s * random.choice([1, 2, 4], p=[0.93, 0.05, 0.02]) * random.uniform(0.9, 1.1)
        t_s += elapsed_s
        is_cut = number > 0 and random.random() < elapsed_s / mean_shot_s
        if is_cut:
            shot, cut_s = Shot(clips, random, after=shot), t_s
        clean = bars * shot.advance(elapsed_s)
        change = teacher.update(t_s, thumbnail_of(clean))
        share = by_cell(change.unsteadied_share).mean(1)
        start = ((share - STILL_SHARE) / (MOVING_SHARE - STILL_SHARE)).clip(0, 1)
        if not is_cut and t_s - cut_s < INTERVAL_S + step_s:
            start[:] = 0  # the change map still shows the cut, which is over
        yield LabelledPicture(Picture(t_s, bars * camera.film(clean, t_s, elapsed_s)), start, float(is_cut))


class Shot:
    """One view of one clip, in which the clip, the camera and a pasted object each start and stop."""

    clip: Clip
    _colours: np.ndarray
    _brightness: float
    _contrast: float
    _blur_px: float

    def __init__(self, clips: Sequence[Clip], random: np.random.Generator, after: "Shot | None" = None) -> None:
        self._random = random
        others = [clip for clip in clips if after is None or clip is not after.clip] or clips
        weights = np.sqrt([len(clip) for clip in others])
        self.clip = others[random.choice(len(others), p=weights / weights.sum())]
        self._times_s = np.array([picture.t_s for picture in self.clip]) - self.clip[0].t_s
        self._clip_s = random.uniform(0, self._times_s[-1])
        # Below a zoom of 1 the clip is tiled, which makes a crowd of small figures.
        self._view = np.array([*random.uniform(-0.2, 0.2, 2), np.log(random.choice([0.3, 0.5, 1, 1, 1.5, 2.5]))])
        self._colours = random.permutation(3)
        self._brightness = random.choice([1, 1, 0.7, 0.4])
        self._contrast = random.choice([1, 1, 1, 0.5])
        self._blur_px = random.choice([0, 0, 0, 1, 2.5])
        if after and random.random() < 0.6:  # cameras of one site look alike
            self._colours, self._brightness = after._colours, after._brightness
            self._contrast, self._blur_px = after._contrast, after._blur_px
        self._camera_moves = random.random() < 0.3
        donor = clips[int(random.integers(len(clips)))][0].pixels
        size = np.exp(random.uniform(np.log(10), np.log(130)))
        self._object = resize(donor[len(donor) // 3 :], int(size), int(size * random.uniform(1, 1.9)))
        self._object_place = random.uniform(0, 1, 2)
        self._change_pace()

    def _change_pace(self) -> None:
        random = self._random
        self._speed = random.choice([0, 0, 0, 1, 1, 2])
        pans = self._camera_moves and random.random() < 0.7
        self._view_speed = random.normal(0, random.choice([0.04, 0.15, 0.4]), 3) * [1, 1, 0.3] * pans
        self._object_speed = random.normal(0, random.choice([0.03, 0.2]), 2) * (random.random() < 0.3)
        self._shows_object = self._object_speed.any() or random.random() < 0.5

    def advance(self, elapsed_s: float) -> np.ndarray:
        if self._random.random() < elapsed_s / 3:
            self._change_pace()
        self._clip_s += self._speed * elapsed_s
        self._view += self._view_speed * elapsed_s
        self._object_place += self._object_speed * elapsed_s
        at_s = _bounce(self._clip_s / max(self._times_s[-1], 1e-3)) * self._times_s[-1]
        source = resize(self.clip[int(np.abs(self._times_s - at_s).argmin())].pixels, WIDTH, HEIGHT)
        view = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), 0, np.exp(self._view[2].clip(-1.3, 1.2)))
        view[:, 2] += self._view[:2] * [WIDTH, HEIGHT]
        pixels = cv2.warpAffine(source, view, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)
        if self._shows_object:
            height, width = self._object.shape[:2]
            x, y = (_bounce(self._object_place) * [WIDTH - width, HEIGHT - height]).astype(int)
            pixels[y : y + height, x : x + width] = self._object
        if self._blur_px:
            pixels = cv2.GaussianBlur(pixels, (0, 0), self._blur_px)
        haze = 128 * self._brightness * (1 - self._contrast)
        return cv2.convertScaleAbs(pixels[..., self._colours], alpha=self._brightness * self._contrast, beta=haze)


class BadCamera:
    """Noise, compression flicker, exposure and infrared switches, lamps, shake and a clock: none is an event."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random
        self._noise_levels = random.choice([0, 2, 5, 10, 16])
        self._shake_px = random.choice([0, 0, 0, 0.7, 2.5])
        self._switches_per_s = random.choice([0, 0.15, 0.4])
        self._compresses = random.random() < 0.5
        self._gain = self._wanted_gain = 1.0
        self._gamma, self._shaking, self._quality = 1.0, True, 70
        self._always_infrared = self._infrared = random.random() < 0.3
        self._has_lamps = random.random() < 0.3
        self._light = self._wanted_light = np.ones((3, 4), np.float32)
        self._settling_s = random.choice([0.01, 0.5])
        self._clock_scale = random.choice([0, 0.35, 0.5, 0.6, 0.75])
        self._clock_place = (
            int(random.uniform(2, 150)),
            int(random.choice([18, 26, HEIGHT - 16, HEIGHT - 6])),
        )
        self._clock_digits = random.choice([0, 0, 0, 2, 3])
        self._clock_start_s = random.uniform(0, 3600)

    def film(self, clean: np.ndarray, t_s: float, elapsed_s: float) -> np.ndarray:
        random = self._random
        if random.random() < self._switches_per_s * elapsed_s:
            self._wanted_gain, self._gamma = (
                np.exp(random.uniform(-0.5, 0.4)),
                random.choice([1, 1, 0.7, 1.3]),
            )
            self._infrared = self._always_infrared or random.random() < 0.3
        if self._has_lamps and random.random() < 0.7 * elapsed_s:
            self._wanted_light = np.exp(random.normal(0, 0.25, self._light.shape)).astype(np.float32)
        if random.random() < elapsed_s:
            self._shaking, self._quality = random.random() < 0.6, int(random.uniform(15, 80))
        settled = float(min(1, elapsed_s / self._settling_s))
        self._gain += (self._wanted_gain - self._gain) * settled
        self._light = self._light + (self._wanted_light - self._light) * settled

        shift = np.column_stack([np.eye(2), random.normal(0, self._shake_px * self._shaking, 2)])
        pixels = cv2.warpAffine(clean, shift, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)
        if self._infrared:
            pixels = cv2.cvtColor(cv2.transform(pixels, np.array([[0.6, 0.3, 0.1]])), cv2.COLOR_GRAY2RGB)
        curve = 255 * self._gain * np.linspace(0, 1, 256, dtype=np.float32) ** self._gamma
        noise = self._noise_levels * random.standard_normal((HEIGHT, WIDTH, 1), np.float32)
        light = resize(self._light, WIDTH, HEIGHT)[..., None]
        pixels = (cv2.LUT(pixels, curve.astype(np.float32)) * light + noise).clip(0, 255).astype(np.uint8)
        if self._clock_scale:
            minutes, seconds = divmod(self._clock_start_s + t_s, 60)
            text = f"05-17 09:{minutes:02.0f}:{seconds:02.{self._clock_digits}f}"
            for shade, thickness in ((0, 3), (255, 1)):
                font = cv2.FONT_HERSHEY_SIMPLEX
                cv2.putText(pixels, text, self._clock_place, font, self._clock_scale, (shade,) * 3, thickness)
        if not self._compresses:
            return pixels
        _, compressed = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, self._quality])
        return np.asarray(cv2.imdecode(compressed, cv2.IMREAD_COLOR))


def _bars(random: np.random.Generator) -> np.ndarray:
    """Ones, with zeros where black bars frame the picture."""
    top, left = (int(side * random.uniform(0.04, 0.2) * (random.random() < 0.3)) for side in (HEIGHT, WIDTH))
    return np.pad(np.ones((HEIGHT - 2 * top, WIDTH - 2 * left, 3), np.uint8), ((top, top), (left, left), (0, 0)))


def _bounce(x: np.ndarray | float) -> np.ndarray:
    """Folds any number into 0 to 1 without a jump."""
    return 1 - np.abs(np.mod(x, 2) - 1)
