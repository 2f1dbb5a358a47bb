"""keyd on a cluster under faults.

FERRULE_SEEDS=FIRST-LAST and FERRULE_FAULT_SECONDS choose the runs; with -s or -rP, each prints its
totals.
"""

import json
import os
from contextlib import ExitStack, closing
from copy import deepcopy
from dataclasses import replace

import pytest

from rig.cluster import NATS_SERVER, Cluster
from rig.cluster_history import Change, History, check
from rig.cluster_proxy import Proxy
from rig.cluster_trial import Trial
from rig.process import until
from rig.stranger_wire import Head, sender_key

FIRST, _, LAST = os.environ.get("FERRULE_SEEDS", "1").partition("-")
SECONDS = float(os.environ.get("FERRULE_FAULT_SECONDS", "20"))

pytestmark = pytest.mark.skipif(not NATS_SERVER.exists(), reason=f"needs {NATS_SERVER}")


@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST or FIRST) + 1))
def test_faults_break_no_promise(site, seed):
    with ExitStack() as stack:
        trial = Trial(Cluster(site), seed, stack)
        trial.work(trial.faults(SECONDS))
        trial.await_recovery()
        trial.read_back()
    trial.cluster.await_agreement()
    print("totals", json.dumps(trial.history.totals()))
    assert check(trial.history) == []
    for kind, spoilt in spoil(trial.history):
        assert kind in {finding.kind for finding in check(spoilt)}


def spoil(history):
    """Copies of a good history with one promise broken, which the checker must notice."""
    reading = history.readings[-1]
    grant = next(each for each in reversed(history.grants()) if each.member == "witness")
    plain = replace(history, frames=[])

    yield "lost", replace(plain, readings=[reading._replace(members={})])
    yield "lost", replace(plain, readings=[reading._replace(audit=reading.audit[:5])])
    yield "audit", replace(plain, readings=[reading._replace(is_intact=False)])

    ignored = Change("group.rekey", "static", "", grant.received + 1, grant.received + 2)
    later = grant._replace(sent=grant.received + 3, received=grant.received + 4)
    yield "lost", History(changes=[ignored], answers=[grant, later])
    revocation = ignored._replace(action="member.revoke", subject="witness")
    yield "granted after revocation", History(changes=[revocation], answers=[later])

    forked = deepcopy(grant)
    group = next(each for each in forked.reply.groups.values() if each.name == "static")
    topic, frame = next(each for each in history.frames if each[0] == "static/data")
    head = Head.decode(frame)
    key = sender_key(group.find(head.generation, 0)[1], history.deployment, "static", head.sender)
    twins = [(topic, frame), (topic, head.seal(key, topic, b"another payload"))]
    yield "repeated nonce", replace(history, frames=twins)
    group.nodes[0] = group.nodes[0]._replace(key=bytes(16))
    yield "two keys", History(answers=[grant, forked])


def test_it_fails_without_compare_and_set(site):
    with closing(Proxy(site.ports)) as proxy, ExitStack() as stack:
        trial = Trial(Cluster(site, proxy.detour), 1, stack)
        trial.steps.remove("master")  # whose snapshot would write over the damage
        proxy.is_active = True

        def has_forked():
            return any("out of place" in each.process.err for each in trial.cluster.replicas)

        trial.work([trial.wait_for(has_forked)])
        trial.read_back()
    findings = check(trial.history)
    assert any(each.kind == "lost" and "out of place" in each.detail for each in findings)


def test_a_server_that_was_away_for_a_purge_catches_up(site):
    with ExitStack() as stack:
        trial = Trial(cluster := Cluster(site), 1, stack)
        trial.steps.remove("master")
        leader = until(cluster.leader, "a leader")
        absent = next(server for server in cluster.servers if server is not leader)
        absent.kill()
        trial.work([trial.await_grants(60)])  # commits race, so the leader trims its own log
        site.run("rotate", "master")
        absent.heal()
        site.run("rotate", "signing")
    cluster.await_agreement()
