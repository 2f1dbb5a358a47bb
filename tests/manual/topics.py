from pathlib import Path


def prepare(home: Path) -> None:
    machines, readings = ("press", "oven", "mixer", "tank"), ("state", "speed", "current")
    known = "".join(f"works/line1/{one}/{other}\n" for one in machines for other in readings)
    for name in ("known", "last-month", "all"):
        (home / f"{name}.txt").write_text(known)
    for name in ("new", "today"):
        (home / f"{name}.txt").write_text("works/line1/oven/velocity\n")
    (home / "vectors.bin").write_bytes(b"2 1\nspeed \0\0\x80\x3f\nvelocity \0\0\x80\x3f\n")
