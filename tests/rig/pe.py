"""Inert PE files, which have tables and no code, and small models, for the scanner's tests."""

import struct
from collections.abc import Mapping, Sequence

EMBER_WIDTH = 2568
OPTIONAL_HEADER, DIRECTORIES, SECTION_TABLE, CONTENT, ADDRESS = 152, 248, 376, 512, 4096
EXPORTS, IMPORTS, RESOURCES, CERTIFICATES = 0, 1, 2, 4
PKCS, MICROSOFT = "2a864886f70d01", "2b060104018237"


def program(
    imports: Mapping[str, Sequence[str | int]] = {},
    exports: Sequence[str] = (),
    text: bytes = b"",
    section: bytes = b".rdata",
    timestamp: int = 0,
) -> bytearray:
    """A PE32 file with one section. The export directory is at its start."""
    content = bytearray(40 + 20 * (len(imports) + 1))

    def place(data: bytes) -> int:
        content.extend(data + bytes(-len(data) % 4))
        return ADDRESS + len(content) - len(data) - -len(data) % 4

    def table(values: Sequence[int], kind: str = "I") -> int:
        return place(struct.pack(f"<{len(values)}{kind}", *values))

    for index, (library, symbols) in enumerate(imports.items()):
        thunks = [
            1 << 31 | symbol if isinstance(symbol, int) else place(f"\0\0{symbol}\0".encode())
            for symbol in symbols
        ]
        fields = table([*thunks, 0]), 0, 0, place(f"{library}\0".encode()), table([*thunks, 0])
        struct.pack_into("<5I", content, 40 + 20 * index, *fields)
    names = [place(f"{name}\0".encode()) for name in exports]
    tables = table(names), table(names), table(range(len(names)), "H")
    struct.pack_into("<6I", content, 16, 1, len(names), len(names), *tables)
    content += b"\0" + text
    content += bytes(512 - len(content) % 512)

    image = bytearray(b"MZ".ljust(CONTENT, b"\0") + content)
    struct.pack_into("<I", image, 60, 128)
    struct.pack_into("<4sHHI8xHH", image, 128, b"PE", 0x14C, 1, timestamp, 224, 0x2102)
    sizes = ADDRESS + len(content), CONTENT
    layout = 0x10B, ADDRESS, 0x400000, 4096, 512, *sizes, 3, 16
    struct.pack_into("<H14xI8xIII16xII4xH22xI", image, OPTIONAL_HEADER, *layout)
    extent = len(content), ADDRESS, len(content), CONTENT
    struct.pack_into("<8s4I12xI", image, SECTION_TABLE, section, *extent, 0x40000040)
    point(image, EXPORTS, ADDRESS if exports else 0, 40 if exports else 0)
    point(image, IMPORTS, ADDRESS + 40 if imports else 0, 20 * len(imports))
    return image


def point(image: bytearray, directory: int, address: int, size: int) -> None:
    struct.pack_into("<II", image, DIRECTORIES + 8 * directory, address, size)


def der(tag: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    size = bytes([len(body)]) if len(body) < 128 else b"\x82" + len(body).to_bytes(2)
    return bytes([tag]) + size + body


def identifier(digits: str) -> bytes:
    return der(6, bytes.fromhex(digits))


def attribute(kind: str, value: bytes) -> bytes:
    return der(0x30, identifier(kind), der(0x31, value))


ONE, EMPTY = der(2, b"\1"), der(0x30)


def signer(signed: bytes = b"", unsigned: bytes = b"") -> bytes:
    required = attribute(PKCS + "0903", identifier(PKCS)) + attribute(PKCS + "0904", der(4))
    attributes = der(0xA0, required, signed)
    return der(0x30, ONE, EMPTY, EMPTY, attributes, EMPTY, der(4), der(0xA1, unsigned))


def signed_data(kind: str, content: bytes, who: bytes, certificates: bytes = b"") -> bytes:
    wrapped = der(0x30, identifier(kind), der(0xA0, content))
    fields = ONE, der(0x31, EMPTY), wrapped, der(0xA0, certificates), der(0x31, who)
    return der(0x30, identifier(PKCS + "0702"), der(0xA0, der(0x30, *fields)))


def certificate(issuer: bytes, subject: bytes) -> bytes:
    return der(0x30, der(0x30, ONE, EMPTY, der(0x30, issuer), EMPTY, der(0x30, subject)))


def signature(unsigned: bytes = b"", certificates: bytes = b"") -> bytes:
    """Authenticode's structure, with no keys in it."""
    content = der(0x30, der(0x30, identifier(MICROSOFT + "02010f")))
    return signed_data(MICROSOFT + "020104", content, signer(b"", unsigned), certificates)


def countersignature(time: bytes) -> bytes:
    return attribute(PKCS + "0906", signer(attribute(PKCS + "0905", der(0x17, time))))


def time_stamp(time: bytes) -> bytes:
    info = der(4, der(0x30, ONE, identifier(PKCS), EMPTY, ONE, der(0x18, time)))
    return attribute(MICROSOFT + "030301", signed_data(PKCS + "09100104", info, signer()))


def nested(inner: bytes) -> bytes:
    return attribute(MICROSOFT + "020401", inner)


def with_signature(image: bytearray, blob: bytes) -> bytearray:
    entry = struct.pack("<IHH", 8 + len(blob), 0x200, 2) + blob + bytes(-len(blob) % 8)
    result = image + entry
    point(result, CERTIFICATES, len(image), len(entry))
    return result


def stumps(*splits: tuple[int, float, float, float], width: int = EMBER_WIDTH) -> str:
    """A LightGBM model with a tree for each feature, threshold, left leaf and right leaf."""
    trees = [
        f"Tree=0\nsplit_feature={feature}\nthreshold={threshold}\ndecision_type=2\n"
        f"left_child=-1\nright_child=-2\nleaf_value={left} {right}\nleaf_count=1 1\n"
        for feature, threshold, left, right in splits
    ]
    header = f"tree\nmax_feature_idx={width - 1}\nobjective=binary sigmoid:1\n"
    return "\n".join([header, *trees, "end of trees\n"])
