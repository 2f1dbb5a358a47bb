import json
from pathlib import Path

from manual.code import PING

FIXED = PING.replace("    run(command);", "    if (!strchr(argv[1], 59))\n        run(command);")


def prepare(home: Path) -> None:
    for folder, code in ("firmware", PING), ("lwip-2.1.2", PING), ("lwip-2.1.3", FIXED):
        (home / folder).mkdir()
        (home / folder / "ping.c").write_text(code)
    (home / "pairs.jsonl").write_text(json.dumps({"code": PING, "fixed": FIXED}))
