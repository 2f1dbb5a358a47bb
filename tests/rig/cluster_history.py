"""What a run of the cluster recorded, and the checks on it. Times are of one steady clock."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidTag

from rig import stranger_wire as wire
from rig.stranger_wire import Head, Refused, Reply, Status

NEVER = math.inf


class Change(NamedTuple):
    """An administrator's command, or a member's change of key."""

    action: str  # as the audit log names it
    subject: str
    group: str
    sent: float
    acknowledged: float  # NEVER if it failed, in which case it may or may not have been made


class Answer(NamedTuple):
    """To a request for keys. The times are those of the one attempt that it answered."""

    member: str
    sent: float
    received: float
    reply: Reply

    @property
    def generations(self) -> dict[str, int]:
        return {group.name: group.generation for group in self.reply.groups.values()}


class Reading(NamedTuple):
    """The roster and the audit log, after the faults. `failure` says why there are none."""

    members: dict[str, Any]
    audit: list[Any]
    is_intact: bool
    failure: str = ""


class Finding(NamedTuple):
    kind: str
    detail: str


@dataclass
class History:
    deployment: bytes = b""
    changes: list[Change] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    frames: list[tuple[str, bytes]] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    faults: Counter[str] = field(default_factory=Counter)

    def acknowledged(self, action: str = "") -> list[Change]:
        done = [change for change in self.changes if change.acknowledged != NEVER]
        return [change for change in done if action in ("", change.action)]

    def grants(self) -> list[Answer]:
        return [answer for answer in self.answers if answer.reply.status == Status.DONE]

    def revocation_sent(self, member: str) -> float:
        revocations = [
            c for c in self.changes if (c.action, c.subject) == ("member.revoke", member)
        ]
        return min((change.sent for change in revocations), default=NEVER)

    def after_revocation(self) -> list[Answer]:
        """The answers to requests sent once their member's revocation had been acknowledged."""
        revoked = {c.subject: c.acknowledged for c in reversed(self.acknowledged("member.revoke"))}
        return [each for each in self.answers if each.sent > revoked.get(each.member, NEVER)]

    def totals(self) -> dict[str, float]:
        granted = sorted(grant.received for grant in self.grants())
        return {
            "changes sent": len(self.changes),
            "changes acknowledged": len(self.acknowledged()),
            **Counter(change.action for change in self.acknowledged()),
            "grants": len(granted),
            "answers after revocation": len(self.after_revocation()),
            "frames": len(set(self.frames)),
            **self.faults,
            "longest wait for a grant": round(max(b - a for a, b in pairwise(granted)), 1),
        }


def missing_from_roster(history: History, reading: Reading) -> Iterator[Finding]:
    for change in history.acknowledged():
        member = reading.members.get(change.subject)
        match change.action:
            case "member.add":
                is_kept: object = member
            case "member.revoke":
                is_kept = member and member["revoked_ms"] and not member["rights"]
            case "member.allow" if history.revocation_sent(change.subject) == NEVER:
                is_kept = member and change.group in [each["group"] for each in member["rights"]]
            case _:
                continue
        if not is_kept:
            yield Finding("lost", f"{change} is not in the roster")


def missing_from_audit(history: History, reading: Reading) -> Iterator[Finding]:
    """Each is on record at least as often as it was acknowledged, and no more than it was sent.

    A group is also rekeyed for other reasons, so its rotations are left to `undone`.
    """
    sent = Counter((change.action, change.subject) for change in history.changes)
    done = Counter((change.action, change.subject) for change in history.acknowledged())
    records = Counter((r["action"], r["object"]) for r in reading.audit if r["result"] == "done")
    for key in sent:
        if records[key] < done[key]:
            yield Finding("lost", f"{key}: {done[key]} acknowledged, {records[key]} on record")
        if records[key] > sent[key] and key[0] != "group.rekey":
            yield Finding("repeated change", f"{key}: {sent[key]} sent, {records[key]} on record")


def lost_changes(history: History) -> Iterator[Finding]:
    for reading in history.readings:
        if reading.failure:
            yield Finding("lost", f"all {len(history.acknowledged())} changes: {reading.failure}")
            continue
        yield from missing_from_roster(history, reading)
        yield from missing_from_audit(history, reading)
        if not reading.is_intact:
            yield Finding("audit", "the log does not verify")


def undone(history: History) -> Iterator[Finding]:
    """A change shows in every grant that was asked for after its acknowledgement."""
    grants = history.grants()
    for change in history.acknowledged():
        before = [grant for grant in grants if grant.received < change.sent]
        after = [grant for grant in grants if grant.sent > change.acknowledged]
        match change.action:
            case "signing-key.rotate":
                issuers = {grant.reply.issuer for grant in before}
                stale = [grant for grant in after if grant.reply.issuer in issuers]
            case "member.allow":
                own = [grant for grant in after if grant.member == change.subject]
                stale = [grant for grant in own if change.group not in grant.generations]
            case "group.rekey":
                stale = not_newer(after, before, {change.subject})
            case "member.revoke":
                own = [grant for grant in grants if grant.member == change.subject]
                stale = not_newer(after, own, {name for g in own for name in g.generations})
            case _:
                stale = []
        if stale:
            yield Finding("lost", f"{change} does not show in a grant to {stale[0].member}")


def not_newer(later: list[Answer], earlier: list[Answer], groups: set[str]) -> list[Answer]:
    spent = {name: max((e.generations.get(name, 0) for e in earlier), default=0) for name in groups}
    return [
        grant
        for grant in later
        if any(grant.generations.get(name, NEVER) <= spent[name] for name in groups)
    ]


def wrong_verdicts(history: History) -> Iterator[Finding]:
    for answer in history.after_revocation():
        if answer.reply.status == Status.DONE or answer.reply.groups:
            yield Finding("granted after revocation", f"{answer.member} at {answer.sent:.3f}")
    for answer in history.answers:
        was_refused = answer.reply.status >= Status.REVOKED
        if was_refused and answer.received < history.revocation_sent(answer.member):
            yield Finding("lost", f"{answer.member} was told {answer.reply.status.name}")


def keys_and_nonces(history: History) -> Iterator[Finding]:
    """Grants agree with each other, and frames with them; no two frames share a key and nonce.

    Grants in a slotted group are compared by the leaf of the slot in which they were made.
    """
    keys: dict[tuple[str, int, int], set[bytes]] = {}
    fullest: dict[str, wire.Group] = {}
    for grant in history.grants():
        for group in grant.reply.groups.values():
            fullest[group.name] = max(group, fullest.get(group.name, group), key=generation_count)
            slot = group.slot(grant.reply.now) if group.method == wire.SLOTTED else 0
            for node in group.nodes:
                if slot in node.slots:
                    key = group.find(node.generation, grant.reply.now)[1]
                    keys.setdefault((group.name, node.generation, slot), set()).add(key)
    yield from (Finding("two keys", str(epoch)) for epoch in keys if len(keys[epoch]) > 1)

    used: set[tuple[bytes, bytes]] = set()
    for topic, frame in set(history.frames):  # a broker may deliver one frame twice
        head, group = Head.decode(frame), fullest[topic.split("/")[0]]
        try:
            group_key = group.find(head.generation, head.time)[1]
            key = wire.sender_key(group_key, history.deployment, group.name, head.sender)
            head.open(key, topic, wire.Parts.of(frame).sealed)
        except (InvalidTag, Refused):
            yield Finding("two keys", f"a frame of {group.name} {head.generation} does not open")
            continue
        if (inputs := head.cipher_inputs(key, topic)) in used:
            yield Finding("repeated nonce", f"{topic}: {head}")
        used.add(inputs)


def generation_count(group: wire.Group) -> int:
    return len({node.generation for node in group.nodes})


def check(history: History) -> list[Finding]:
    checks = lost_changes, undone, wrong_verdicts, keys_and_nonces
    return [finding for each in checks for finding in each(history)]
