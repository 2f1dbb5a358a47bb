"""aiocoap with OSCORE, as the CoAP benchmark's peer: coap_peer.py serve|post PORT PATH CONTEXT

`post` makes one request for each line of its input, and waits for each response.
"""

import asyncio
import json
import sys
from pathlib import Path

import aiocoap
from aiocoap.credentials import CredentialsMap
from aiocoap.oscore import FilesystemSecurityContext
from aiocoap.oscore_sitewrapper import OscoreSiteWrapper
from aiocoap.resource import Resource, Site

BODY = b"21.5".ljust(64, b"\0")


def make_context(folder: Path, sender: str, recipient: str, secret: bytes) -> None:
    folder.mkdir()
    ids = {"sender-id_ascii": sender, "recipient-id_ascii": recipient}
    (folder / "settings.json").write_text(json.dumps({**ids, "secret_hex": secret.hex()}))


class Reading(Resource):  # type: ignore[misc]
    async def render_post(self, request: aiocoap.Message) -> aiocoap.Message:
        return aiocoap.Message(code=aiocoap.CHANGED, payload=BODY)


async def serve(port: str, path: str, folder: str) -> None:
    site, credentials = Site(), CredentialsMap()
    site.add_resource(path.split("/"), Reading())
    credentials[":client"] = FilesystemSecurityContext(folder)
    await aiocoap.Context.create_server_context(
        OscoreSiteWrapper(site, credentials), ("::ffff:127.0.0.1", int(port)), transports=["udp6"]
    )
    print("serving", flush=True)
    await asyncio.Event().wait()


async def post(port: str, path: str, folder: str) -> None:
    url = f"coap://127.0.0.1:{port}/{path}"
    context = await aiocoap.Context.create_client_context(transports=["oscore", "udp6"])
    context.client_credentials[url] = FilesystemSecurityContext(folder)
    for line in sys.stdin.buffer:
        request = aiocoap.Message(code=aiocoap.POST, uri=url, payload=line.rstrip())
        assert (await context.request(request).response).payload == BODY
    await context.shutdown()


if __name__ == "__main__":
    asyncio.run({"serve": serve, "post": post}[sys.argv[1]](*sys.argv[2:]))
