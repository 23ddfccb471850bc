"""The detector's names for things, and the words that captions have for the same things."""

import re

from seesay_models.text.phrases import SUBJECT_NOUNS, Subject

KINDS: dict[str, Subject] = {
    "person": "person",
    **dict.fromkeys(("car", "truck", "bus", "train", "boat", "airplane"), "vehicle"),
    **dict.fromkeys(("dog", "cat", "bird", "horse", "cow", "sheep", "bear", "elephant", "zebra", "giraffe"), "animal"),
}
"""Of whatever can come and go by itself."""

# What the detector has no name for, and so calls by one of its own.
LOOKALIKES = ("wall", "floor", "picture frame", "window", "door", "lamp", "shelf", "box", "sign", "street", "cartoon")

# The first word is the one that is said.
WORDS = {
    "airplane": "plane|airplane",
    "bicycle": "bicycle|bike",
    "car": "car|vehicle|van",
    "cell phone": "phone|smartphone",
    "couch": "sofa|couch",
    "cup": "cup|mug|glass",
    "dining table": "table|desk|counter",
    "handbag": "bag",
    "laptop": "laptop|computer",
    "motorcycle": "motorcycle|motorbike|scooter|bike",
    "person": f"{SUBJECT_NOUNS['person']}|someone|guy|ladies|babies|model|firefighter|team",
    "potted plant": "plant",
    "refrigerator": "fridge|refrigerator",
    "remote": "remote control|remote",
    "sports ball": "ball",
    "truck": "truck|van|vehicle|car",
    "tv": "screen|television|tv|monitor|computer",
}


# Many checkpoints have Pascal VOC's spellings among COCO's names.
VOC_NAMES = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}


def coco_name(label: str) -> str:
    name = label.lower().replace("_", " ")
    return VOC_NAMES.get(name, name)


def word_for(name: str) -> str:
    return WORDS.get(name, name).partition("|")[0]


def mention(name: str, phrase: str) -> re.Match[str] | None:
    return re.search(rf"\b({WORDS.get(name, re.escape(name))})(e?s)?\b(?! park)", phrase)
