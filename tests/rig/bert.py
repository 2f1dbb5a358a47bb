"""A small BERT with random weights, and its forward pass written out in NumPy."""

import json
import math
import string
import struct
from pathlib import Path
from typing import Any

import numpy as np

WIDTH, INNER, HEADS, LAYERS, POSITIONS = 16, 24, 2, 2, 40
WORDS = ["works", "line", "press", "oven", "motor", "tank", "state", "level", "current", "speed"]
LETTERS = string.ascii_lowercase + string.digits
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"/_-#+", *WORDS, *LETTERS]
VOCABULARY += [f"##{letter}" for letter in LETTERS]

Weights = dict[str, Any]


def random_weights() -> Weights:
    """Each is exact in every type that a file may use."""
    shapes: dict[str, tuple[int, ...]] = {"cls.predictions.bias": (len(VOCABULARY),)}
    for kind, rows in (("word", len(VOCABULARY)), ("position", POSITIONS), ("token_type", 2)):
        shapes[f"bert.embeddings.{kind}_embeddings.weight"] = (rows, WIDTH)
    parts = {
        "bert.embeddings.LayerNorm": (WIDTH,),
        "cls.predictions.transform.dense": (WIDTH, WIDTH),
        "cls.predictions.transform.LayerNorm": (WIDTH,),
    }
    for layer in (f"bert.encoder.layer.{index}." for index in range(LAYERS)):
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            parts[f"{layer}attention.{part}"] = (WIDTH, WIDTH)
        parts[f"{layer}intermediate.dense"] = (INNER, WIDTH)
        parts[f"{layer}output.dense"] = (WIDTH, INNER)
        parts[f"{layer}attention.output.LayerNorm"] = parts[f"{layer}output.LayerNorm"] = (WIDTH,)
    for part, shape in parts.items():
        shapes |= {f"{part}.weight": shape, f"{part}.bias": shape[:1]}
    draw = np.random.default_rng(1)
    return {
        name: draw.integers(-32, 33, shape) / 128 + name.endswith("LayerNorm.weight")
        for name, shape in shapes.items()
    }


def write(folder: Path, weights: Weights, dtype: str = "F32") -> Path:
    header, data = {}, b""
    for name, values in weights.items():
        stored = values.astype("<f2" if dtype == "F16" else "<f4")
        raw = (stored.view("<u2")[..., 1::2] if dtype == "BF16" else stored).tobytes()
        offsets = [len(data), len(data) + len(raw)]
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": offsets}
        data += raw
    text = json.dumps(header).encode()
    config = {
        "hidden_size": WIDTH,
        "intermediate_size": INNER,
        "num_attention_heads": HEADS,
        "num_hidden_layers": LAYERS,
        "max_position_embeddings": POSITIONS,
        "vocab_size": len(VOCABULARY),
        "type_vocab_size": 2,
    }
    folder.mkdir()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n")
    return folder


def forward(weights: Weights, ids: list[int]) -> tuple[Any, Any]:
    """The last states, and the logits."""

    def dense(part: str, x: Any) -> Any:
        return x @ weights[f"{part}.weight"].T + weights[f"{part}.bias"]

    def norm(part: str, x: Any) -> Any:
        standard = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return standard * weights[f"{part}.LayerNorm.weight"] + weights[f"{part}.LayerNorm.bias"]

    def gelu(x: Any) -> Any:
        return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2

    words, positions, types = (
        weights[f"bert.embeddings.{kind}_embeddings.weight"]
        for kind in ("word", "position", "token_type")
    )
    x = norm("bert.embeddings", words[ids] + positions[: len(ids)] + types[0])
    for layer in (f"bert.encoder.layer.{index}" for index in range(LAYERS)):
        query, key, value = (
            dense(f"{layer}.attention.self.{part}", x).reshape(len(ids), HEADS, -1)
            for part in ("query", "key", "value")
        )
        attention = np.exp(np.einsum("qhd,khd->hqk", query, key) / math.sqrt(WIDTH / HEADS))
        mixed = np.einsum("hqk,khd->qhd", attention / attention.sum(2, keepdims=True), value)
        merged = dense(f"{layer}.attention.output.dense", mixed.reshape(len(ids), -1))
        x = norm(f"{layer}.attention.output", x + merged)
        inner = gelu(dense(f"{layer}.intermediate.dense", x))
        x = norm(f"{layer}.output", x + dense(f"{layer}.output.dense", inner))
    head = norm("cls.predictions.transform", gelu(dense("cls.predictions.transform.dense", x)))
    return x, head @ words.T + weights["cls.predictions.bias"]
