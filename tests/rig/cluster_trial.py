"""Administrators and members at work on a cluster while its processes are killed and frozen.

The seed fixes each actor's dice. How their steps interleave is up to the machine.
"""

import itertools
import json
import os
import random
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from rig import stranger_wire as wire
from rig.cluster import Cluster, Node
from rig.cluster_history import NEVER, Answer, Change, History, Reading
from rig.outsider import Outsider
from rig.process import PATIENCE, until
from rig.stranger import Stranger
from rig.stranger_wire import Status

GROUPS = {"static": "group", "update": "signed", "slotted": "signed"}  # its method, and its auth
STEPS = ["enrol", *["enrol", "allow", "revoke", "group", "member"] * 2, "signing", "master"]
MAX_VISITORS = 6  # of each administrator
ATTEMPT_SECONDS = 1
ELECTION_SECONDS = 15  # a command waits at least this long for a cluster
UNREACHABLE = 3  # the exit status
now = time.monotonic


@dataclass
class Member:
    """A stranger, which one thread uses at a time."""

    name: str
    stranger: Stranger
    lock: threading.Lock = field(default_factory=threading.Lock)
    groups: list[str] = field(default_factory=list)  # that it has been offered
    next_secret: bytes = b""
    key_change: Change | None = None


class Trial:
    def __init__(self, cluster: Cluster, seed: int, stack: ExitStack) -> None:
        self.cluster, self.site, self.seed, self.stack = cluster, cluster.site, seed, stack
        self.history, self.members = History(), list[Member]()
        self.steps, self.is_over = STEPS.copy(), threading.Event()
        self.numbers = itertools.count()
        for name, auth in GROUPS.items():
            self.site.group(name, "--method", name, "--auth", auth)
        # In every group from the start, so it can open every frame.
        self.witness = self._connect("witness", self._resident("witness", "--subscribe"))
        self.history.deployment = self.witness.stranger.deployment
        self.taps = [Outsider(port, topic_filter="+/data") for port in cluster.broker_ports]
        for tap in self.taps:
            stack.callback(tap.close)
        # libferrule's members. The publishers share an identity, and two of them a topic too.
        sensor, scada = (
            self._resident("sensor", "--publish"),
            self._resident("scada", "--subscribe"),
        )
        self.publishers = [
            self._client("pub", sensor, index, "-t", f"{group}/data", "-l")
            for index, group in enumerate([*GROUPS, "static"])
        ]
        self.subscribers = [self._client("sub", scada, index, "-t", "#") for index in range(2)]

    def _client(self, verb: str, identity: Path, index: int, *options: str) -> Node:
        name, broker = f"{verb}-{index}", self.cluster.broker_url(index % 2)
        login = "--as", identity, "-L", broker, "-i", name
        return Node(self.site, name, "ferrule", verb, *login, *options)

    def _resident(self, name: str, right: str) -> Path:
        identity = until(lambda: self._add(name, 0), name)
        for group in GROUPS:
            assert self._order("member.allow", name, "member", "allow", name, group, right)
        return identity

    # Administrators

    def _order(self, action: str, subject: str, *argv: str | Path) -> bool:
        sent = now()
        done = self.site.run(*argv, status=None)
        group = str(argv[3]) if action == "member.allow" else ""
        change = Change(action, subject, group, sent, NEVER if done.returncode else now())
        self.history.changes.append(change)
        if done.returncode:
            print(f"{change}: {done.stderr}", end="")
            gave_up_early = "not answering" in done.stderr and now() - sent < ELECTION_SECONDS
            assert not gave_up_early, done.stderr
        return done.returncode == 0

    def _add(self, name: str, broker: int) -> Path | None:
        path, url = self.site.work / f"{name}.identity", self.cluster.broker_url(broker)
        argv = "member", "add", name, "--out", path, "--broker", url
        return path if self._order("member.add", name, *argv) else None

    def _connect(self, name: str, identity: Path) -> Member:
        self.members.append(Member(name, self.stack.enter_context(Stranger(identity))))
        return self.members[-1]

    def _enrol(self, dice: random.Random, visitors: list[Member]) -> None:
        name = f"visitor-{next(self.numbers)}"
        if identity := self._add(name, dice.randrange(2)):
            visitors.append(self._connect(name, identity))
            self._allow(dice, visitors[-1])

    def _allow(self, dice: random.Random, member: Member) -> None:
        if left := [group for group in GROUPS if group not in member.groups]:
            member.groups.append(group := dice.choice(left))
            argv = "member", "allow", member.name, group, "--publish", "--subscribe"
            self._order("member.allow", member.name, *argv)

    def _revoke(self, member: Member) -> None:
        """The member asks at once, when a replica is most likely not to have heard."""
        self._order("member.revoke", member.name, "member", "revoke", member.name, "--wait", "0")
        for _ in range(3):
            self._ask(member)
        self.members.remove(member)
        member.stranger.close()

    def _administer(self, dice: random.Random) -> None:
        visitors: list[Member] = []
        while not self.is_over.wait(dice.uniform(0, 0.1)):
            step = dice.choice(self.steps if visitors else ["enrol"])
            if step == "enrol" and len(visitors) < MAX_VISITORS:
                self._enrol(dice, visitors)
            elif step == "allow":
                self._allow(dice, dice.choice(visitors))
            elif step in ("revoke", "enrol"):
                self._revoke(visitors.pop(dice.randrange(len(visitors))))
            elif step == "group":
                group = dice.choice(list(GROUPS))
                self._order("group.rekey", group, "rotate", step, group)
            elif step == "member":
                name = dice.choice(["sensor", "scada", *(visitor.name for visitor in visitors)])
                self._order("member.rotate", name, "rotate", step, name)
            else:
                self._order(f"{step}-key.rotate", "", "rotate", step)

    # Members

    def _ask(self, member: Member) -> bool:
        """One attempt at keys, or at a change of key that is under way. True if it got keys."""
        with member.lock:
            stranger, sent = member.stranger, now()
            if member.key_change:
                self._change_key(member, member.key_change)
                return False
            if not (reply := stranger.attempt(stranger.request(), ATTEMPT_SECONDS)):
                return False
            self.history.answers.append(Answer(member.name, sent, now(), reply))
            if reply.flags & 1:
                member.next_secret = os.urandom(32)
                member.key_change = Change("member.rekey", member.name, "", now(), NEVER)
                self.history.changes.append(member.key_change)
            return reply.status == Status.DONE

    def _change_key(self, member: Member, change: Change) -> None:
        stranger = member.stranger
        request = stranger.request(wire.CHANGE_KEY, wire.public_keys(member.next_secret))
        reply = stranger.attempt(request, ATTEMPT_SECONDS)
        if reply and reply.status == Status.DONE:
            stranger.identity["secret"] = member.next_secret.hex()
            self.history.changes.remove(change)
            self.history.changes.append(change._replace(acknowledged=now()))
        if reply and reply.status in (Status.DONE, Status.REVOKED):
            member.key_change = None

    def _join(self, dice: random.Random) -> None:
        while not self.is_over.wait(dice.uniform(0, 0.05)):
            self._ask(dice.choice(self.members.copy()))

    def _feed(self, text: object) -> None:
        for publisher in self.publishers:
            if publisher.process.child.returncode is None:
                publisher.process.send(f"{publisher.name} {text}")

    # Faults. Each track yields whenever it waits, so that one thread starts every process.

    def _pause(self, seconds: float) -> Iterator[None]:
        end = now() + seconds
        while now() < end:
            yield

    def await_leader(self, without: Node | None = None) -> Generator[None, None, Node]:
        deadline = now() + PATIENCE
        while not (leader := self.cluster.leader(without)):
            assert now() < deadline, "no server was elected"
            yield from self._pause(0.2)
        return leader

    def await_grants(self, count: int) -> Iterator[None]:
        """So each fault meets a cluster at work, however slow the machine."""
        goal = len(self.history.grants()) + count
        yield from self.wait_for(lambda: len(self.history.grants()) >= goal)

    def _strike(self, node: Node, how: str, role: str) -> None:
        print(f"{now():.3f}: {how} {node.name} ({role})")
        self.history.faults[f"{how} {role}"] += 1
        node.kill() if how == "kill" else node.freeze()

    def _trouble_servers(self, dice: random.Random, end: float) -> Iterator[None]:
        """One at a time. However short the run, a leader is killed, and one is frozen."""
        first = dice.sample(["kill", "freeze"], 2)
        while first or now() < end:
            yield from self.await_grants(dice.randint(20, 60))
            leader = yield from self.await_leader()
            node = leader if first or dice.random() < 0.5 else dice.choice(self.cluster.servers)
            how = first.pop() if first else dice.choice(["kill", "freeze"])
            self._strike(node, how, "leader" if node is leader else "follower")
            yield from self.await_leader(without=node)
            yield from self._pause(dice.uniform(0, 3))  # so that a frozen leader wakes up stale
            node.heal()

    def _trouble_others(self, dice: random.Random, end: float) -> Iterator[None]:
        cluster = self.cluster
        roles = {"keyd": cluster.replicas, "bridge": cluster.bridges, "broker": cluster.brokers}
        roles["publisher"] = self.publishers
        while now() < end:
            yield from self._pause(dice.uniform(0.2, 1.5))
            role = dice.choices(list(roles), [5, 1, 1, 2])[0]
            self._strike(node := dice.choice(roles[role]), dice.choice(["kill", "freeze"]), role)
            yield from self._pause(dice.choice([0.1, 0.5, 1, 5]))  # 5 s outlasts every timeout
            node.heal()

    # The run

    def _dice(self, actor: str) -> random.Random:
        return random.Random(f"{self.seed} {actor}")

    def wait_for(self, condition: Callable[[], bool]) -> Iterator[None]:
        deadline = now() + PATIENCE
        while not condition():
            assert now() < deadline, f"gave up waiting for {condition}"
            yield

    def faults(self, seconds: float) -> list[Iterator[None]]:
        end = now() + seconds
        return [
            self._trouble_servers(self._dice("servers"), end),
            self._trouble_others(self._dice("others"), end),
        ]

    def work(self, tracks: list[Iterator[None]]) -> None:
        """Until every track has ended."""
        actors = [self._administer] * 3 + [self._join] * 4
        with ThreadPoolExecutor(len(actors)) as pool:
            jobs = [pool.submit(act, self._dice(str(index))) for index, act in enumerate(actors)]
            try:
                for turn, _ in enumerate(itertools.zip_longest(*tracks)):
                    self._feed(turn)
                    time.sleep(0.05)
            finally:
                self.is_over.set()
        for job in jobs:
            job.result()

    def await_recovery(self) -> None:
        """Unaided, every member gets keys again and every publisher is heard again."""
        self.cluster.await_ready()
        turns = itertools.count()

        def all_heard() -> bool:
            self._feed(f"recovered {next(turns)}")
            heard = "".join(subscriber.process.out for subscriber in self.subscribers)
            return all(f"{publisher.name} recovered" in heard for publisher in self.publishers)

        until(all_heard, "every publisher to be heard")
        self.history.frames = [seen for tap in self.taps for seen in tap.seen]
        for member in self.members:
            until(partial(self._ask, member), f"keys for {member.name}")

    def read_back(self) -> None:
        """Replaces every replica first, so what is read is what the store holds."""
        for replica in self.cluster.replicas:
            replica.kill()
        for replica in self.cluster.replicas:
            replica.heal()
        self.history.readings.append(until(self._read, "an answer from keyd"))

    def _read(self) -> Reading | None:
        listed = self.site.run("member", "list", "--json", status=None)
        audit = self.site.run("audit", "list", "--json", status=None)
        verified = self.site.run("audit", "verify", status=None)
        statuses = [done.returncode for done in (listed, audit, verified)]
        if UNREACHABLE in statuses:
            return None
        if listed.returncode:
            return Reading({}, [], False, listed.stderr.strip())
        members, records = (
            [json.loads(line) for line in done.stdout.splitlines()] for done in (listed, audit)
        )
        return Reading({each["name"]: each for each in members}, records, not verified.returncode)
