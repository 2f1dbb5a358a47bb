"""Messages that wait together share a signature, and every kind of receiver opens them."""

from rig import coap
from rig.process import until
from rig.stranger import Stranger
from rig.stranger_wire import IN_BURST, SIGNED, Head, Parts

STORY = [str(number) for number in range(300)]


def flood(plant, identity, *options):
    plant.run("pub", "--as", identity, "-t", "line/oven", "-l", *options, stdin="\n".join(STORY))


def trailers(frames):
    return {Head.decode(frame).trailer for frame in frames}


def test_a_flood_forms_bursts_that_every_receiver_opens(plant, outsider):
    plant.group("line", "--monitor")
    sensor, scada = plant.member("sensor", "line", "p"), plant.member("scada", "line", "s")
    readers = [
        plant.sub(scada, "line/#"),
        plant.sub(scada, "line/#", "-L", f"mqtt-sn://127.0.0.1:{plant.port}"),
        coap.observe(plant, scada, "line/+"),
    ]
    with Stranger(plant.member("stranger", "line", "s")) as stranger:
        stranger.join()
        stranger.subscribe("line/#")
        flood(plant, sensor)
        assert [stranger.receive().payload.decode() for _ in STORY] == STORY
    until(lambda: all(reader.lines == STORY for reader in readers), "every reader")
    until(lambda: plant.metric("anomalyd", "ferrule_anomalyd_scored_total") == len(STORY))

    frames = outsider.on("line/oven", len(STORY))
    assert IN_BURST in trailers(frames)
    assert len({Parts.of(frame).signature for frame in frames}) < len(STORY)
    assert all(len(frame) - len(text) <= 301 for frame, text in zip(frames, STORY, strict=True))


def test_a_lone_message_is_signed_alone_and_so_is_each_on_request(plant, outsider):
    plant.group("line")
    sensor = plant.member("sensor", "line", "p")
    writer = plant.publisher(sensor, "line/door")
    for count in range(1, 4):
        writer.send("open")
        assert trailers(outsider.on("line/door", count)) == {SIGNED}
    flood(plant, sensor, "--sign-each")
    flood(plant, sensor, "-L", f"mqtt-sn://127.0.0.1:{plant.port}")
    assert trailers(outsider.on("line/oven", 2 * len(STORY))) == {SIGNED}
