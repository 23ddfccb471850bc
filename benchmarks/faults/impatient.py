"""The command line, with a service that hardly waits for a camera's first segment. Made-up cameras never send one."""

from unittest.mock import patch

from seesay import cli

if __name__ == "__main__":
    with patch("seesay.routes.subtitles.FIRST_SEGMENT_WAIT_S", 0.5):
        cli.main()
