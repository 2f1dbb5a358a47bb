"""From the broker, through the bridge and NATS, to the detector."""

from collections.abc import Callable, Iterator

from cases import Case, Timer
from pipeline import LEARNING, Bench
from rig.deployment import Deployment

SMALL, USUAL, BURST = 2000, 20_000, 60


def timer(rate_of: Callable[[int], float]) -> Timer:
    return lambda count: count / rate_of(count)


def cases(site: Deployment) -> Iterator[Case]:
    bench = Bench(site)
    group = timer(lambda count: bench.ours("group", count))
    signed = timer(lambda count: bench.ours("signed", count, burst=BURST))
    sign_each = timer(lambda count: bench.ours("signed", count))
    group(LEARNING)
    signed(LEARNING)
    for feature, ours, beside, other in (
        ("readings to the detector, group", group, "paho-mqtt and river", timer(bench.python)),
        ("readings to the detector, signed", signed, "the same, a signature each", sign_each),
    ):
        yield Case(feature, "bus", "readings", SMALL, USUAL, ours, beside, other, other_up_to=USUAL)
