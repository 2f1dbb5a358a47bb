"""The peers of cases/assets.py, as commands: assets_peer.py JOB ARGUMENT...

Each imports only what its job needs, reads the file that Ferrule reads, and prints or saves.
"""

import csv
import json
import pickle
import sys
from pathlib import Path
from typing import Any

DEVICE_FIELDS = ("brand", "type", "price", "cwe")


def read_table(path: str) -> list[dict[str, str]]:
    with open(path) as file:
        return list(csv.DictReader(file))


def weakness_train(table: str, model: str) -> None:
    from sklearn.feature_extraction.text import TfidfVectorizer  # type: ignore[import-untyped]
    from sklearn.pipeline import make_pipeline  # type: ignore[import-untyped]
    from sklearn.svm import LinearSVC  # type: ignore[import-untyped]

    rows = read_table(table)
    vectoriser = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    learner = make_pipeline(vectoriser, LinearSVC(C=0.5))
    learner.fit([row["description"] for row in rows], [row["cwe"] for row in rows])
    Path(model).write_bytes(pickle.dumps(learner))


def weakness_predict(texts: str, model: str) -> None:
    learner = pickle.loads(Path(model).read_bytes())
    scores = learner.decision_function(Path(texts).read_text().splitlines())
    for best in learner.classes_[scores.argsort(axis=1)[:, :-4:-1]]:
        print(json.dumps(best.tolist()))


def encode(rows: list[dict[str, str]], fields: tuple[str, ...]) -> Any:
    import numpy

    numbers = [[int("".join(filter(str.isdigit, row[f]))) for f in fields] for row in rows]
    return numpy.array(numbers)


def attack_train(table: str, model: str) -> None:
    """As Ferrule does: for each class, 50 trees with the weakness and 50 without."""
    import lightgbm

    rows = read_table(table)
    settings = {"objective": "binary", "max_depth": 4, "num_threads": 1, "verbose": -1}
    boosters = [
        lightgbm.train(
            settings,
            lightgbm.Dataset(values, [int(row[name]) for row in rows], categorical_feature=[0, 1]),
            50,
        )
        for values in (encode(rows, DEVICE_FIELDS), encode(rows, DEVICE_FIELDS[:-1]))
        for name in list(rows[0])[len(DEVICE_FIELDS) :]
    ]
    Path(model).write_bytes(pickle.dumps(boosters[: len(boosters) // 2]))


def attack_predict(table: str, model: str) -> None:
    values = encode(read_table(table), DEVICE_FIELDS)
    scores = [
        each.predict(values, num_threads=1) for each in pickle.loads(Path(model).read_bytes())
    ]
    for row in zip(*scores, strict=True):
        print(json.dumps(row))


def malware_train(table: str, model: str) -> None:
    """Like Ferrule, it trains on four fifths of the rows and scores the rest."""
    import lightgbm
    import numpy

    rows = numpy.loadtxt(table, delimiter=",", skiprows=1)
    held, taught = numpy.split(rows, [len(rows) // 5])
    settings = {"objective": "binary", "max_depth": 6, "num_leaves": 64, "num_threads": 1}
    data = lightgbm.Dataset(taught[:, 1:], taught[:, 0])
    booster = lightgbm.train(settings | {"verbose": -1}, data, 50)
    booster.predict(held[:, 1:], num_threads=1)
    booster.save_model(model)


def malware_scan(folder: str, model: str) -> None:
    """It parses each file and scores a ready vector, so it extracts no features at all."""
    import lightgbm
    import numpy
    import pefile  # type: ignore[import-untyped]

    booster = lightgbm.Booster(model_file=model)
    for path in sorted(Path(folder).iterdir()):
        pefile.PE(data=path.read_bytes())
        print(path, booster.predict(numpy.zeros((1, booster.num_feature())), num_threads=1))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
