"""Ferrule's bus from Python, with nats-py and the generated messages. See docs/api.md."""

import hashlib
import json
import os
import ssl
import time
import uuid
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Self

import nats
from ferrule.v1.admin_pb2 import AdminCommand, AdminResult
from ferrule.v1.incident_pb2 import Incident
from ferrule.v1.job_pb2 import JobRequest, JobResult, Parcel
from ferrule.v1.signed_pb2 import Signed
from nacl.signing import SigningKey, VerifyKey  # comes with nats-py[nkeys]

PIECE = 512 * 1024
WAIT = 10.0


class RefusedError(Exception):
    """A service's answer was no."""


class Bus:
    """Use it in `async with`, on a folder from `ferrule client add`."""

    def __init__(self, folder: Path) -> None:
        self._config = folder / "config"
        self._login = json.loads((self._config / "client.yaml").read_text())["bus"]
        self._credential = json.loads((folder / "secrets/admin.json").read_text())
        self.name: str = self._login["username"]

    async def __aenter__(self) -> Self:
        authority = self._login.get("ca_file")
        self.link = await nats.connect(
            self._login["url"],
            user=self.name,
            password=self._login["password"],
            inbox_prefix=f"_INBOX.{self.name}",
            tls=ssl.create_default_context(cafile=self._config / authority) if authority else None,
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.link.close()

    async def alerts(self) -> AsyncIterator[Incident]:
        """Every stored opening and close, and then each new one."""
        stream, config = (
            "FERRULE_INCIDENTS",
            {"ack_policy": "none", "inactive_threshold": 60 * 10**9},
        )
        order = json.dumps({"stream_name": stream, "config": config}).encode()
        made = await self.link.request(f"$JS.API.CONSUMER.CREATE.{stream}", order, WAIT)
        consumer = json.loads(made.data)["name"]
        pull = json.dumps({"batch": 100, "expires": 2 * 10**9}).encode()
        inbox = await self.link.subscribe(self.link.new_inbox())
        while True:
            await self.link.publish(
                f"$JS.API.CONSUMER.MSG.NEXT.{stream}.{consumer}", pull, inbox.subject
            )
            for _ in range(100):
                message = await inbox.next_msg(WAIT)
                if not message.reply:  # the pull has expired
                    break
                yield Incident.FromString(message.data)

    async def submit(self, service: str, request: JobRequest) -> str:
        """Returns the job's id once the job is stored."""
        job, whole, store = uuid.uuid4().hex, request.SerializeToString(), self.link.jetstream()
        head, *pieces = (whole[at : at + PIECE] for at in range(0, len(whole), PIECE))
        for number, piece in enumerate(pieces, 1):
            await store.publish(
                f"ferrule.uploads.{service}.{self.name}.{job}.{number}", piece, WAIT
            )
        parcel = Parcel(head=head, pieces=len(pieces)).SerializeToString()
        await store.publish(f"ferrule.jobs.{service}.{self.name}.{job}", parcel, WAIT)
        return job

    async def _stored(self, service: str, subject: str) -> bytes | None:
        stream = f"FERRULE_RESULTS_{service.upper()}"
        reply = await self.link.request(f"$JS.API.DIRECT.GET.{stream}.{subject}", timeout=WAIT)
        return reply.data if "Nats-Sequence" in (reply.headers or {}) else None

    async def result(self, service: str, job: str) -> JobResult:
        """Waits for it. Listening starts first, so a result cannot slip by."""
        subject = f"ferrule.results.{service}.{self.name}.{job}"
        news = await self.link.subscribe(subject)
        while True:
            if stored := await self._stored(service, subject):
                parcel = Parcel.FromString(stored)
                numbers = range(1, parcel.pieces + 1)
                pieces = [await self._stored(service, f"{subject}.{n}") for n in numbers]
                if all(pieces):
                    await news.unsubscribe()
                    return JobResult.FromString(b"".join([parcel.head, *filter(None, pieces)]))
            try:
                parcel = Parcel.FromString((await news.next_msg(2)).data)
            except TimeoutError:
                continue
            if not parcel.pieces:
                await news.unsubscribe()
                return JobResult.FromString(parcel.head)

    async def run(self, service: str, request: JobRequest) -> JobResult:
        result = await self.result(service, await self.submit(service, request))
        if result.status:
            raise RefusedError(result.message)
        return result

    def _statement(self, type_name: str, body: bytes) -> bytes:
        covered = bytes.fromhex(self._credential["deployment"]) + type_name.encode() + b"\0" + body
        return b"ferrule v1 message" + hashlib.sha256(covered).digest()

    async def administer(self, command: AdminCommand) -> AdminResult:
        """Signs the command, and checks that the answer is keyd's answer to it."""
        command.time_ms, command.nonce = time.time_ns() // 10**6, os.urandom(16)
        key, body = (
            SigningKey(bytes.fromhex(self._credential["secret"])),
            command.SerializeToString(),
        )
        signature = key.sign(self._statement("ferrule.v1.AdminCommand", body)).signature
        envelope = Signed(body=body, public_key=bytes(key.verify_key), signature=signature)
        reply = await self.link.request("ferrule.admin", envelope.SerializeToString(), WAIT)
        answer = Signed.FromString(reply.data)
        anchor = VerifyKey(bytes.fromhex(self._credential["anchor"]))
        anchor.verify(self._statement("ferrule.v1.AdminResult", answer.body), answer.signature)
        result = AdminResult.FromString(answer.body)
        if result.nonce != command.nonce or result.status:
            raise RefusedError(result.message or "the answer is to another command")
        return result
