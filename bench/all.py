"""Every feature through each of its interfaces, at three sizes, beside a peer or a limit.

Ferrule and the other take turns, and each gets its median. A ratio is the other's time over
Ferrule's. Growth is the time for one unit at ten times the usual size, over that at the usual size.
The last line gives the worst ratio to a peer.
"""

import importlib
import pkgutil
import statistics
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import cases
from cases import Case
from harness import Figures, conclude, deployment, options

MOST_ROUNDS = 5
SECONDS_A_SIZE = 1.5  # no round starts after this long
AREAS = [module.name for module in pkgutil.iter_modules(cases.__path__)]
HEADING = """\
| feature | through | small and usual size | small | usual | ten times | growth | beside |
|---|---|---|---|---|---|---|---|"""


@dataclass(frozen=True)
class Timing:
    size: int
    ours: float
    other: float
    scaled: bool  # from the other's time for a smaller job

    @property
    def ratio(self) -> float:
        return self.other / self.ours

    def __str__(self) -> str:
        spans = ((1, "s"), (1e-3, "ms"), (0, "µs"))
        floor, unit = next(span for span in spans if self.ours >= span[0])
        took, ratio = (float(f"{each:.3g}") for each in (self.ours / (floor or 1e-6), self.ratio))
        return f"{took:g} {unit}, {'≈' * self.scaled}{ratio:g}×"


def take_turns(case: Case, size: int, smaller: Timing | None) -> Timing:
    scaled = smaller if case.other_up_to and size > case.other_up_to else None
    ours: list[float] = []
    other = [scaled.other * size / scaled.size] if scaled else []
    deadline = time.monotonic() + SECONDS_A_SIZE
    while len(ours) < MOST_ROUNDS and time.monotonic() < deadline:
        ours.append(case.ours(size))
        if not scaled:
            other.append(case.other(size))
    return Timing(size, statistics.median(ours), statistics.median(other), bool(scaled))


def measure(area: str) -> Iterator[tuple[Case, list[Timing]]]:
    with deployment() as site:
        for case in importlib.import_module(f"cases.{area}").cases(site):
            timings: list[Timing] = []
            for size in (case.small, case.usual, 10 * case.usual):
                timings.append(take_turns(case, size, timings[-1] if timings else None))
            yield case, timings


def row(case: Case, timings: list[Timing]) -> str:
    _, usual, large = timings
    sizes = f"{case.small:,} and {case.usual:,} {case.unit}"
    growth = f"{large.ours / usual.ours / 10:.2f}"
    beside = f"limit: {case.beside}" if case.is_limit else case.beside
    cells = [case.feature, case.interface, sizes, *map(str, timings), growth, beside]
    return f"| {' | '.join(cells)} |"


def figures(measured: list[tuple[Case, list[Timing]]]) -> Figures:
    pairs = [(case, timing) for case, timings in measured for timing in timings]
    case, worst = min(pairs, key=lambda pair: (pair[0].is_limit, pair[1].ratio))
    return {
        "ours": round(worst.size / worst.ours, 1),
        "peer": round(worst.size / worst.other, 1),
        "peer_name": f"{case.beside} ({case.feature}, {case.interface}, {worst.size:,})",
        "unit": f"{case.unit}/s",
        "speedup": round(worst.ratio, 2),
        "cases": [
            {"feature": case.feature, "interface": case.interface, **asdict(timing)}
            for case, timing in pairs
        ],
    }


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--only", action="append", choices=AREAS, help="this area alone")
    arguments = parser.parse_args()
    print(HEADING)
    measured = []
    for area in arguments.only or AREAS:
        for case, timings in measure(area):
            print(row(case, timings), flush=True)
            measured.append((case, timings))
    conclude(figures(measured), arguments.json)


if __name__ == "__main__":
    main()
