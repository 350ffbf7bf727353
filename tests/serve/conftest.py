import pytest

from tests.llama.conftest import write_tiny
from tests.support.models import smollm_q8
from tests.support.serving import BACK_ENDS, front_of


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """Random weights, a token for each byte, and no wish to stop."""
    return write_tiny(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="session")
def real_model(tmp_path_factory):
    return smollm_q8(tmp_path_factory.mktemp("models"))


@pytest.fixture(scope="module", params=BACK_ENDS)
def tiny(request, tiny_model):
    with front_of(request.param, tiny_model, 2048) as front:
        yield front


@pytest.fixture(scope="module", params=BACK_ENDS)
def real(request, real_model):
    with front_of(request.param, real_model, 1024, "--temperature", 0, "--max-tokens", 64) as front:
        yield front
