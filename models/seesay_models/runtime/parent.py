"""What every child process does first. Light to import."""

import multiprocessing
import os
import signal
import threading


def follow_parent() -> None:
    """Makes this process end with its parent and not before: it may have final captions to deliver."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent is not None

    def exit_with_parent() -> None:
        parent.join()
        os._exit(0)

    threading.Thread(target=exit_with_parent, daemon=True).start()
