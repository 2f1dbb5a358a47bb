"""Made-up inputs for cases/assets.py, drawn afresh on each run."""

import random
import string
from itertools import accumulate
from pathlib import Path
from typing import Any

from rig import cve_samples, pe

CLASSES, VENDORS, PRODUCTS, PAGE = 40, 40, 4000, 2000
WORDS = ["".join(random.choices(string.ascii_lowercase, k=7)) for _ in range(8000)]
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def labelled_text() -> tuple[str, str]:
    kind = random.randrange(CLASSES)
    telling = random.choices(WORDS[1000 + 20 * kind :][:30], k=4)
    return " ".join(random.choices(WORDS, cum_weights=ZIPF, k=36) + telling), f"CWE-{kind + 1}"


def product(number: int) -> tuple[str, str]:
    return WORDS[-1 - number % VENDORS], f"{WORDS[number % 97][:3]}-{100 + number}"


def nvd_record(number: int) -> Any:
    vendor, model = product(random.randrange(PRODUCTS))
    text, cwe = labelled_text()
    end = f"{random.randint(1, 4)}.{random.randrange(20)}"
    firmware = cve_samples.cpe(f"o:{vendor}:{model}_firmware", versionEndExcluding=end)
    hardware = cve_samples.cpe(f"h:{vendor}:{model}:-", vulnerable=False)
    return cve_samples.nvd_record(number, f"{vendor} {model} {text}", cwe, firmware, hardware)


def nvd_pages(path: Path, count: int) -> None:
    path.mkdir()
    for first in range(0, count, PAGE):
        records = map(nvd_record, range(first, min(first + PAGE, count)))
        (path / f"{first}.json").write_text(cve_samples.nvd_page(*records))


def inventory(path: Path, count: int) -> None:
    rows = (",".join(product(number)) for number in random.sample(range(PRODUCTS), count))
    path.write_text("vendor,model,firmware\n" + "".join(f"{row},2.4\n" for row in rows))


def labelled_texts(path: Path, count: int) -> None:
    rows = "".join(",".join(labelled_text()) + "\n" for _ in range(count))
    path.write_text(f"description,cwe\n{rows}")


def texts(path: Path, count: int) -> None:
    path.write_text("".join(labelled_text()[0] + "\n" for _ in range(count)))


def attacked_devices(path: Path, count: int) -> None:
    path.write_text(cve_samples.attacked_devices(count, random.getrandbits(32)))


def feature_rows(path: Path, count: int) -> None:
    lines = [",".join(["label", *WORDS[:30]])]
    for _ in range(count):
        values = random.choices(range(1000), k=30)
        label = int(sum(values[:6]) + random.gauss(0, 300) > 3000)
        lines.append(",".join(map(str, [label, *values])))
    path.write_text("\n".join([*lines, ""]))


def programs(path: Path, count: int) -> None:
    """Inert files of 100 KB with 200 imports and 50 exports. No two are alike."""
    path.mkdir()
    for number in range(count):
        imports = {f"{word}.dll": random.sample(WORDS, 40) for word in random.sample(WORDS, 5)}
        content = random.randbytes(80000) + "\0".join(random.sample(WORDS, 2000)).encode()
        image = pe.program(imports, sorted(random.sample(WORDS, 50)), content)
        (path / f"{number}.dll").write_bytes(image)


def tree(number: int, leaves: int = 64) -> str:
    splits = leaves - 1

    def child(place: int) -> int:
        return place if place < splits else splits - place - 1

    columns: dict[str, list[Any]] = {
        "split_feature": random.choices(range(pe.EMBER_WIDTH), k=splits),
        "threshold": [random.expovariate(1) for _ in range(splits)],
        "decision_type": [2] * splits,
        "left_child": [child(2 * split + 1) for split in range(splits)],
        "right_child": [child(2 * split + 2) for split in range(splits)],
        "leaf_value": [random.gauss(0, 0.03) for _ in range(leaves)],
        "leaf_count": [10] * leaves,
    }
    lines = "".join(f"{key}={' '.join(map(str, cells))}\n" for key, cells in columns.items())
    return f"Tree={number}\nnum_leaves={leaves}\nnum_cat=0\n{lines}\n"


def scoring_model(path: Path, trees: int) -> None:
    """Random trees in LightGBM's text. 500 make a model of the official one's shape."""
    names = " ".join(f"Column_{number}" for number in range(pe.EMBER_WIDTH))
    header = (
        f"tree\nnum_class=1\nlabel_index=0\nmax_feature_idx={pe.EMBER_WIDTH - 1}\n"
        f"objective=binary sigmoid:1\nfeature_names={names}\n"
        f"feature_infos={' '.join(['none'] * pe.EMBER_WIDTH)}\n\n"
    )
    path.write_text(header + "".join(map(tree, range(trees))) + "end of trees\n")
