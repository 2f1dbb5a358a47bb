"""The back ends of `ferrule code scan --model`, against stand-ins on loopback."""

import json
import signal
import threading

import pytest

from rig.models import KEY, completion, model, prompt_of
from rig.process import until
from rig.web import Reply, WebServer

FLAWED = {"vulnerable": True, "cwe": 787, "line": 3, "reason": "no bound"}
BACKENDS = ["ollama", "openai", "gemini"]


def failure(status, message, /, **more):
    return Reply({"error": {"code": status, "message": message, **more}}, status)


def ollama(status, message):
    return Reply({"error": message}, status)


def choice(**fields):
    return Reply({"choices": [fields]})


def candidate(reason):
    return Reply({"candidates": [{"content": {"role": "model"}, "finishReason": reason}]})


# What follows an error: the same request again, a shorter one, or none.
AGAIN, SHORTER, FINAL = "again", "shorter", "final"
ERRORS = [
    ("ollama", ollama(400, "invalid format"), FINAL, "HTTP 400: invalid format"),
    ("ollama", ollama(400, "the input length exceeds the context length"), SHORTER, "context="),
    ("ollama", ollama(404, "model 'm' not found"), FINAL, "check the model's name"),
    ("ollama", ollama(429, "too many requests"), AGAIN, "lower --concurrency"),
    ("ollama", ollama(500, "model requires more system memory"), AGAIN, "more system memory"),
    ("ollama", ollama(502, "cloud model unreachable"), AGAIN, "HTTP 502"),
    ("ollama", ollama(503, "server busy, please try again"), AGAIN, "server busy"),
    ("ollama", ollama(200, "an error was encountered while running"), AGAIN, "while running"),
    ("ollama", completion("ollama", json.dumps(FLAWED), "length"), FINAL, "cut short"),
    ("ollama", completion("ollama", "", "load"), FINAL, "stopped for load"),
    ("ollama", Reply({"message": {"content": "NO"}, "done": False}), FINAL, "gave up"),
    # llama.cpp
    ("openai", failure(400, "too big", type="exceed_context_size_error"), SHORTER, "context="),
    ("openai", failure(400, "Failed to parse grammar"), FINAL, "parse grammar"),
    ("openai", failure(401, f"Invalid API Key {KEY}"), FINAL, "Key [key]; check the key"),
    ("openai", failure(501, "not supported", type="not_supported_error"), FINAL, "that feature"),
    ("openai", failure(503, "Loading model", type="unavailable_error"), AGAIN, "Loading model"),
    # vLLM
    (
        "openai",
        Reply({"object": "error", "message": "maximum context length is 9"}, 400),
        SHORTER,
        "is 9",
    ),
    ("openai", failure(404, "The model `m` does not exist."), FINAL, "check the model's name"),
    (
        "openai",
        choice(message={"content": None, "reasoning": "NO"}, finish_reason="length"),
        FINAL,
        "cut short",
    ),
    ("openai", failure(400, "longer than the maximum model length"), SHORTER, "model length"),
    # OpenAI
    ("openai", failure(400, "Unsupported parameter: 'max_tokens'"), FINAL, "thinks=yes"),
    ("openai", failure(400, "response_format is unavailable"), FINAL, "format=text"),
    ("openai", failure(429, "quota", type="insufficient_quota"), FINAL, "add credit"),
    ("openai", failure(500, "server error"), AGAIN, "HTTP 500"),
    ("openai", completion("openai", None, "content_filter"), FINAL, "content_filter"),
    ("openai", choice(message={"content": None, "refusal": "I cannot"}), FINAL, "refused"),
    # OpenRouter
    ("openai", failure(402, "Insufficient credits"), FINAL, "add credit"),
    ("openai", failure(403, "Your input was flagged"), FINAL, "try another model"),
    ("openai", failure(408, "timed out"), AGAIN, "HTTP 408"),
    ("openai", failure(429, "rate limited"), AGAIN, "lower --concurrency"),
    ("openai", failure(502, "model is down"), AGAIN, "HTTP 502"),
    ("openai", Reply({"error": {"code": 503, "message": "no provider"}}), AGAIN, "HTTP 503"),
    (
        "openai",
        choice(message={"content": "NO"}, finish_reason="error", error={"code": 502}),
        AGAIN,
        "HTTP 502",
    ),
    ("gemini", failure(400, "Invalid JSON payload", status="INVALID_ARGUMENT"), FINAL, "payload"),
    ("gemini", failure(400, "API key not valid."), FINAL, "check the key"),
    ("gemini", failure(400, "The input token count exceeds the maximum"), SHORTER, "context="),
    ("gemini", failure(400, "User location", status="FAILED_PRECONDITION"), FINAL, "billing"),
    ("gemini", failure(403, "denied", status="PERMISSION_DENIED"), FINAL, "check the key"),
    ("gemini", failure(404, "no such model", status="NOT_FOUND"), FINAL, "check the model's name"),
    ("gemini", failure(429, "quota", status="RESOURCE_EXHAUSTED"), AGAIN, "lower --concurrency"),
    ("gemini", failure(499, "cancelled", status="CANCELLED"), AGAIN, "HTTP 499"),
    ("gemini", failure(500, "internal", status="INTERNAL"), AGAIN, "HTTP 500"),
    ("gemini", failure(503, "overloaded", status="UNAVAILABLE"), AGAIN, "overloaded"),
    ("gemini", failure(504, "deadline", status="DEADLINE_EXCEEDED"), AGAIN, "HTTP 504"),
    ("gemini", Reply({"promptFeedback": {"blockReason": "SAFETY"}}), FINAL, "blocked for SAFETY"),
    ("gemini", candidate("MAX_TOKENS"), FINAL, "cut short"),
    ("gemini", candidate("SAFETY"), FINAL, "stopped for SAFETY"),
    ("gemini", candidate("RECITATION"), FINAL, "stopped for RECITATION"),
    # Whatever stands between
    ("openai", Reply(b"<html>Log in</html>"), AGAIN, "not in this back end's format"),
    ("openai", Reply(b"<html>Too large</html>", 413), SHORTER, "smaller context="),
    ("openai", Reply(status=307, headers={"Location": "/elsewhere"}), FINAL, "not followed"),
    ("openai", Reply(b"{", headers={"Content-Length": "9"}), AGAIN, "check that the server"),
    ("openai", Reply(b" " * (17 << 20)), FINAL, "over 16 MiB"),
    ("openai", None, AGAIN, "check that the server"),
]


class Scanner:
    def __init__(self, site, server):
        self.site, self.server, self.log = site, server, site.work / "log"
        self.write(1)

    def write(self, count):
        functions = (f"void f{n}(char *p)\n{{\n    put(p, {n});\n}}\n" for n in range(count))
        (self.site.work / "a.c").write_text("".join(functions))

    def command(self, backend, *options):
        named = f"{backend}:m,url={self.server.url},key-env=TEST_KEY"
        return ["code", "scan", "a.c", "--model", named, "--cache=cache", "--log=log", *options]

    def scan(self, backend, *options, status):
        self.server.requests.clear()
        command = self.command(backend, "--format=json", *options)
        done = self.site.run(*command, status=status, env={"TEST_KEY": KEY})
        kept = [path.read_text() for path in self.site.work.glob("cache/*")]
        assert KEY not in "".join([done.stdout, done.stderr, self.log.read_text(), *kept])
        return json.loads(done.stdout)


@pytest.fixture
def scanner(site):
    with WebServer(model(lambda _: FLAWED)) as server:
        yield Scanner(site, server)


@pytest.mark.parametrize(
    ("backend", "reply", "sequel", "words"), ERRORS, ids=[f"{e[0]}: {e[3]}" for e in ERRORS]
)
def test_each_error_is_undetermined(scanner, backend, reply, sequel, words):
    scanner.server.answer = lambda _: reply
    result = scanner.scan(backend, "--retries=1", status=3)
    assert result["findings"] == []
    (undetermined,) = result["undetermined"]
    assert words in undetermined["reason"]
    assert len(scanner.server.requests) == {FINAL: 1, AGAIN: 2, SHORTER: 3}[sequel]
    assert not list(scanner.site.work.glob("cache/*"))


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_back_end_is_spoken_to_in_its_own_way(scanner, backend):
    scanner.server.answer = model(lambda _: {**FLAWED, "reason": f"it echoes {KEY}"})
    (finding,) = scanner.scan(backend, status=1)["findings"]
    assert (finding["rule"], finding["line"]) == ("model-cwe-787", 3)
    (request,) = scanner.server.requests
    body = request.body
    if backend == "gemini":
        assert (request.path, request.query) == ("/models/m:generateContent", {})
        assert request.headers["x-goog-api-key"] == KEY
        schema = body["generationConfig"]["responseJsonSchema"]
    else:
        assert request.headers["Authorization"] == f"Bearer {KEY}"
        schema = body.get("format") or body["response_format"]["json_schema"]["schema"]
    if backend == "ollama":
        assert (body["stream"], body["truncate"], body["shift"]) == (False, False, False)
        assert body["options"]["num_ctx"] == 8192
    assert schema["required"] == ["vulnerable", "cwe", "line", "reason"]
    (entry,) = map(json.loads, scanner.log.read_text().splitlines())
    assert (entry["prompt"], entry["tokens"]) == (prompt_of(request), 100)
    assert "it echoes [key]" in entry["reply"]


def test_what_openrouter_and_reasoning_models_need(scanner):
    named = f"--model=openrouter:m,url={scanner.server.url},key-env=TEST_KEY,thinks=yes"
    scanner.site.run("code", "scan", "a.c", named, "--no-cache", status=1, env={"TEST_KEY": KEY})
    (body,) = (request.body for request in scanner.server.requests)
    assert body["plugins"] == [{"id": "context-compression", "enabled": False}]
    assert body["max_completion_tokens"] == 8192
    assert not {"temperature", "max_tokens"} & body.keys()


def test_a_key_does_not_follow_the_endpoint_to_another_kind_of_server(scanner):
    vote = ["--model=ollama:a", "--model=gemini:b", "--endpoint", scanner.server.url, "--no-cache"]
    done = scanner.site.run("code", "scan", "a.c", *vote, status=2, env={"GEMINI_API_KEY": KEY})
    assert "its own url=" in done.stderr
    assert not scanner.server.requests


def test_thoughts_are_not_the_answer(scanner):
    parts = [{"text": "<result>YES</result>", "thought": True}, {"text": "<result>NO</result>"}]
    scanner.server.answer = lambda _: Reply({"candidates": [{"content": {"parts": parts}}]})
    assert scanner.scan("gemini", status=0)["findings"] == []


@pytest.mark.parametrize(
    "busy",
    [
        Reply(status=429, headers={"Retry-After": "1"}),
        failure(429, "quota", details=[{"@type": "other"}, {"retryDelay": "1s"}]),
    ],
)
def test_a_pause_that_is_asked_for_is_kept(scanner, busy):
    replies = [busy, completion("gemini", "YES")]
    scanner.server.answer = lambda _: replies.pop(0)
    scanner.scan("gemini", status=1)
    first, second = scanner.server.requests
    assert second.time - first.time > 0.99


def test_an_invalid_reply_is_asked_for_once_more(scanner):
    scanner.server.answer = model(lambda _: {"verdict": "fine"})
    assert "no clear verdict" in scanner.scan("openai", status=3)["undetermined"][0]["reason"]
    assert len(scanner.server.requests) == 2
    scanner.server.answer = model(lambda r: FLAWED if "last reply" in prompt_of(r) else "Hmm.")
    scanner.scan("openai", status=1)
    scanner.scan("openai", status=1)
    assert not scanner.server.requests


def test_a_server_that_hangs_is_timed_out(scanner):
    scanner.server.answer = lambda _: scanner.server.closing.wait() and None
    result = scanner.scan("ollama", "--timeout=1", "--retries=0", status=3)
    assert "raise --timeout" in result["undetermined"][0]["reason"]


@pytest.mark.parametrize(("reply", "asked"), [(ollama(404, "no"), 1), (ollama(503, "no"), 3)])
def test_a_lost_server_is_not_asked_about_every_function(scanner, reply, asked):
    scanner.write(200)
    scanner.server.answer = lambda _: reply
    result = scanner.scan("ollama", "--concurrency=1", "--retries=0", status=3)
    assert (len(result["undetermined"]), len(scanner.server.requests)) == (200, asked)


def test_requests_overlap_up_to_the_limit(scanner):
    together, room, crowded = threading.Barrier(3), threading.Semaphore(3), []

    def think(request):
        if not room.acquire(blocking=False):
            crowded.append(request)
        together.wait(60)
        room.release()
        return FLAWED

    scanner.write(12)
    scanner.server.answer = model(think)
    assert len(scanner.scan("openai", "--concurrency=3", status=1)["findings"]) == 12
    assert not crowded


def test_the_budget_is_never_passed_and_the_next_run_goes_on(scanner):
    scanner.write(30)
    first = scanner.scan("openai", "--token-budget=3500", status=1)
    asked = len(scanner.server.requests)
    assert 15 < asked < 25  # each costs 100, and could have cost about 1,200
    assert len(first["undetermined"]) == 30 - asked
    assert "--token-budget" in first["undetermined"][0]["reason"]
    assert len(scanner.scan("openai", "--token-budget=3500", status=1)["findings"]) == 30
    assert len(scanner.server.requests) == 30 - asked


def test_a_killed_run_resumes_though_lines_have_shifted(scanner):
    server, source = scanner.server, scanner.site.work / "a.c"
    scanner.write(10)
    answer = server.answer
    server.answer = lambda r: server.closing.wait() and None if "f6" in prompt_of(r) else answer(r)
    command = scanner.command("openai", "--concurrency=1")
    child = scanner.site.spawn("ferrule", *command, env={"TEST_KEY": KEY})
    until(lambda: len(server.requests) == 7)
    child.stop(signal.SIGKILL)

    server.answer = answer
    source.write_text("/* new */\n\n" + source.read_text())
    next(scanner.site.work.glob("cache/*")).write_text('{"format": "ferrule-re')
    findings = scanner.scan("openai", status=1)["findings"]
    assert [finding["line"] for finding in findings] == list(range(5, 45, 4))
    assert len(server.requests) == 4 + 1


@pytest.mark.parametrize(
    ("named", "words"),
    [
        ("llama3", "names no model"),
        ("openai:m", "needs its server's URL"),
        ("openai:m,url=127.0.0.1:{port}", "needs its server's URL"),
        ("openai:m,url=http://me:{key}@127.0.0.1:{port}", "no password"),
        ("openai:m,url={url}?key={key}", "no password or query"),
        ("openai:m,url={url},key={key}", "setting 2 is none of"),
        ("openai:m,url={url},key-env={key}", "has no key"),
        ("gemini:m,url={url}", "GEMINI_API_KEY"),
        ("ollama:m,url={url},context=4k", "number of tokens"),
        ("ollama:m,url={url},cleartext=true", "yes or no"),
        ("ollama:m,url={url},context=300", "no room for code"),
    ],
)
def test_a_model_that_is_named_wrongly_is_sent_nothing(scanner, named, words):
    url = scanner.server.url
    named = named.format(url=url, port=url.rsplit(":")[-1], key=KEY)
    options = ["--model", named, "--no-cache"]
    done = scanner.site.run("code", "scan", "a.c", *options, status=2, env={"GEMINI_API_KEY": ""})
    assert words in done.stderr
    assert KEY not in done.stderr
    assert not scanner.server.requests
