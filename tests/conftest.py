import pytest
from hypothesis import settings

from benchmarks.running import running_service
from seesay.settings import load_settings
from seesay_models.models import Models

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def models():
    return Models(load_settings())


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("service")) as running:
        yield running
