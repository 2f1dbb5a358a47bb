"""The cosine of each new name with its nearest known one, by scikit-learn.

Usage: topics_peer.py KNOWN NEW
"""

import sys
from pathlib import Path
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer  # type: ignore[import-untyped]


class Search:
    def __init__(self, known: list[str], new: list[str]) -> None:
        self.trigrams = TfidfVectorizer(
            analyzer="char", ngram_range=(3, 3), lowercase=False, binary=True, use_idf=False
        )
        self.matrix = self.trigrams.fit_transform(known + new)[: len(known)]
        self.inverted = self.matrix.T.tocsr()

    def by_product(self, new: list[str]) -> Any:
        return (self.trigrams.transform(new) @ self.inverted).toarray().max(axis=1)


if __name__ == "__main__":
    known, new = (Path(name).read_text().splitlines() for name in sys.argv[1:])
    print(*Search(known, new).by_product(new), sep="\n")
