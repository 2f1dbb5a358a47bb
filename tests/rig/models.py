"""Stand-ins for the three kinds of model server, as their documentation describes them."""

import json
from collections.abc import Callable
from typing import Any

from rig.web import Reply, Request

KEY = "sk-test-0123456789abcdef"


def protocol_of(request: Request) -> str:
    if request.path.startswith("/api/"):
        return "ollama"
    return "gemini" if "/models/" in request.path else "openai"


def prompt_of(request: Request) -> str:
    if protocol_of(request) == "gemini":
        return str(request.body["contents"][0]["parts"][0]["text"])
    return str(request.body["messages"][-1]["content"])


def completion(protocol: str, text: str | None, stop: str = "stop") -> Reply:
    """Each reply costs 100 tokens."""
    message = {"role": "assistant", "content": text}
    candidate = {"content": {"parts": [{"text": text}]}, "finishReason": stop.upper()}
    counts = {"prompt_eval_count": 90, "eval_count": 10}
    bodies = {
        "ollama": {"message": message, "done": True, "done_reason": stop, **counts},
        "openai": {
            "choices": [{"message": message, "finish_reason": stop}],
            "usage": {"total_tokens": 100},
        },
        "gemini": {"candidates": [candidate], "usageMetadata": {"totalTokenCount": 100}},
    }
    return Reply(bodies[protocol])


def embeddings(request: Request) -> Reply:
    """A text's vector counts some of its letters."""
    protocol = protocol_of(request)
    if protocol == "gemini":
        texts = [item["content"]["parts"][0]["text"] for item in request.body["requests"]]
    else:
        texts = request.body["input"]
    vectors = [[1, *(text.count(letter) for letter in "aeioumpx")] for text in texts]
    bodies: dict[str, Any] = {
        "ollama": {"embeddings": vectors},
        "openai": {"data": [{"index": i, "embedding": v} for i, v in enumerate(vectors)][::-1]},
        "gemini": {"embeddings": [{"values": vector} for vector in vectors]},
    }
    return Reply(bodies[protocol])


def model(think: Callable[[Request], dict[str, Any] | str]) -> Callable[[Request], Reply]:
    """A server whose model says what `think` returns."""

    def answer(request: Request) -> Reply:
        if "embed" in request.path.rsplit("/", 1)[-1].lower():
            return embeddings(request)
        said = think(request)
        return completion(protocol_of(request), said if isinstance(said, str) else json.dumps(said))

    return answer
