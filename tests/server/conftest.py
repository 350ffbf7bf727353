import pytest

from tests.llama.conftest import write_tiny


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """Random weights, a token for each byte, and no wish to stop."""
    return write_tiny(tmp_path_factory.mktemp("models"))
