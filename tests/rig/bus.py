"""NATS from Python, as one of a deployment's users."""

import asyncio
import json
from typing import Any

import nats

from rig.deployment import Deployment


def request(site: Deployment, user: str, subject: str, data: bytes = b"") -> Any:
    """One request whose answer is JSON. It times out if the user may not make it."""

    async def ignore(_: Exception) -> None:
        pass

    async def ask() -> Any:
        link = await nats.connect(
            f"nats://127.0.0.1:{site.port + 1}",
            user=user,
            password=site.password(user),
            inbox_prefix=f"_INBOX.{user}",
            error_cb=ignore,
        )
        try:
            return json.loads((await link.request(subject, data, timeout=5)).data)
        finally:
            await link.close()

    return asyncio.run(ask())
