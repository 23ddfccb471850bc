"""A feed passed on with subtitles. Its video and audio are copied, and never wait for a caption."""
