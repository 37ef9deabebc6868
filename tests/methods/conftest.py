import pytest

from tests.support.steady_room import steady_room


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    return steady_room(tmp_path_factory)
