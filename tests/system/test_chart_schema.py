"""The chart lets an operator set each of a service's keys, except those that it sets itself."""

import json

import pytest

from rig.limits import capped
from rig.process import ROOT

SCHEMA = json.loads((ROOT / "helm/values.schema.json").read_text())
SERVICES = {
    "keyd": ("keyd", "keyring manage_keyring journal restore_order first_member sync_folder"),
    "smqttBridge": ("smqtt-bridge", "state_folder gateways adaptors"),
    "coapEdge": ("coap-edge", "state_folder listen logins"),
    "anomalyd": ("anomalyd", "identity checkpoint_key anchor plain"),
    "vulnd": ("vulnd", ""),
    "malxd": ("malxd", ""),
}


@pytest.mark.parametrize("component", SERVICES)
def test_the_schema_has_the_services_keys(component):
    program, withheld = SERVICES[component]
    refusal = capped(program, "--config", "/dev/stdin", stdin=b"unknown: 1").stderr
    known = json.loads(refusal)["reason"].partition("the keys here are: ")[2].split(", ")
    config = SCHEMA["properties"][component]["properties"]["config"]
    if reference := config.get("$ref"):
        config = SCHEMA["definitions"][reference.rpartition("/")[2]]
    assert set(config["propertyNames"]["enum"]) == set(known) - {"http", *withheld.split()}
