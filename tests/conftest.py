import os

import pytest
from hypothesis import settings

from benchmarks.rig.loopback import program
from benchmarks.rig.random_models import write_random_models
from benchmarks.rig.running import running_service
from seesay.settings import load_settings
from seesay_models.models import Models

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest go first, so that the processes that share them finish together."""
    items.sort(key=lambda item: item.path.parent.name != "service")


def pytest_runtest_setup(item):
    missing = [
        str(part)
        for mark in item.iter_markers("needs")
        for part in mark.args
        if not (program(part) if isinstance(part, str) else part.exists())
    ]
    if missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Not installed: {', '.join(missing)}. See the README.")


@pytest.fixture(scope="session")
def models():
    return Models(load_settings().model_options())


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return write_random_models(tmp_path_factory.mktemp("tiny"), tiny=True)


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    return tmp_path_factory.mktemp("recordings")


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("service")) as running:
        yield running
