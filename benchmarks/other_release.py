"""Another release's live captions. It runs as a script, with that release's source first on the path."""

import json
import sys

from seesay_client.video import Video
from seesay_models.events import Captioned, Ended
from seesay_models.models import Models
from seesay_models.options import ModelOptions
from seesay_models.picture import Picture


def main() -> None:
    """Answers each line of its input, a video's path, with a line of start, end and text. An interim has no start."""
    models = Models(ModelOptions())
    for line in sys.stdin:
        with Video(line.strip()) as video:
            outputs = models.caption_unpaced(Picture(*frame) for frame in video.frames())
        finals = [(one.start_s, one.end_s, one.text) for one in outputs if isinstance(one, Ended)]
        interims = [(None, one.t_s, one.text) for one in outputs if isinstance(one, Captioned)]
        print(json.dumps(finals + interims), flush=True)


if __name__ == "__main__":
    main()
