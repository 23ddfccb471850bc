"""A feed passed on with subtitles. Its video is copied, its sound goes out as AAC, and neither waits for a caption."""
