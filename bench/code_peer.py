"""Indexes a file of pairs with scikit-learn: runs of up to three tokens, hashed and stored."""

import json
import os
import sys
from pathlib import Path

import numpy
from sklearn.feature_extraction.text import HashingVectorizer  # type: ignore[import-untyped]

pairs = Path(sys.argv[1])
entries = [json.loads(line) for line in pairs.read_text().splitlines()]
hasher = HashingVectorizer(n_features=512, token_pattern=r"\w+|\S", ngram_range=(1, 3))
vectors = hasher.transform(entry["code"] for entry in entries).toarray()
with pairs.with_suffix(".npy").open("wb") as out:
    numpy.save(out, vectors.astype(numpy.float32))
    out.write(json.dumps(entries).encode())
    out.flush()
    os.fsync(out)
