"""Uses Ferrule through its bus. LOGIN is a folder from `ferrule client add`.

client.py LOGIN alerts
client.py LOGIN code FILE...
client.py LOGIN malware FILE
client.py LOGIN assess VENDOR MODEL [FIRMWARE]
client.py LOGIN group NAME FILTER
"""

import asyncio
import sys
from pathlib import Path

from ferrule.v1.admin_pb2 import AdminCommand, Change, GroupSettings
from ferrule.v1.assess_pb2 import AssessDevice, AssessParameters
from ferrule.v1.code_pb2 import CodeScan
from ferrule.v1.job_pb2 import JobFile, JobRequest
from ferrule.v1.malware_pb2 import MalwareQuery
from ferrule_bus import Bus, RefusedError

Parameters = AssessParameters | CodeScan | MalwareQuery


async def job(bus: Bus, service: str, kind: str, parameters: Parameters, *paths: str) -> int:
    files = [JobFile(name=Path(path).name, content=Path(path).read_bytes()) for path in paths]
    request = JobRequest(kind=kind, parameters=parameters.SerializeToString(), files=files)
    result = await bus.run(service, request)
    print(result.content.decode().rstrip())
    return 1 if result.findings else 0


async def main(login: str, words: list[str]) -> int:
    async with Bus(Path(login)) as bus:
        match words:
            case ["alerts"]:
                async for alert in bus.alerts():
                    state = "closed" if alert.closed_ms else "open"
                    print(alert.id, state, repr(alert.kind), repr(alert.topic), flush=True)
            case ["code", *paths]:
                return await job(bus, "vulnd", "code", CodeScan(), *paths)
            case ["malware", path]:
                return await job(bus, "malxd", "malware", MalwareQuery(), path)
            case ["assess", vendor, model, *firmware]:
                device = AssessDevice(vendor=vendor, model=model, firmware="".join(firmware))
                return await job(bus, "vulnd", "assess", AssessParameters(devices=[device]))
            case ["group", name, topics]:
                change = Change(set_group=GroupSettings(name=name, topics=[topics]))
                result = await bus.administer(AdminCommand(changes=[change], list_groups=True))
                print(*(group.settings.name for group in result.groups), sep="\n")
                return 0
    print(__doc__, file=sys.stderr)
    return 2


if __name__ == "__main__":
    try:
        sys.exit(asyncio.run(main(sys.argv[1], sys.argv[2:])) if sys.argv[2:] else __doc__)
    except RefusedError as refusal:
        print(refusal, file=sys.stderr)
        sys.exit(2)
