import pytest

from rig.deployment import Deployment
from rig.outsider import Outsider


@pytest.fixture
def site(tmp_path):
    """A deployment that has not been started."""
    with Deployment(tmp_path) as deployment:
        # Most tests send a day's readings in seconds, which is a flood.
        deployment.env["FERRULE_ANOMALYD_TRAFFIC_ENABLED"] = "false"
        yield deployment


@pytest.fixture
def plant(site):
    return site.up()


@pytest.fixture
def outsider(plant):
    client = Outsider(plant.port, plant.password("broker-member"))
    yield client
    client.close()
