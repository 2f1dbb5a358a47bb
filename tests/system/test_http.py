"""What every download and request shares, against servers and proxies on loopback."""

import base64

import pytest

from rig.web import Reply, WebServer

NO_PROXY = {"no_proxy": "", "NO_PROXY": ""}


def pull(site, url, status, **env):
    command = ["malware", "model", "pull", "ember2024", "--url", url, "--out", "model"]
    return site.run(*command, status=status, env=NO_PROXY | env).stderr


def test_a_login_in_a_url_is_used_and_is_neither_shown_nor_passed_on(site):
    with (
        WebServer(lambda _: Reply(status=404)) as other,
        WebServer(lambda _: Reply(status=302, headers={"Location": other.url})) as mirror,
    ):
        message = pull(site, mirror.url.replace("//", "//me:hunter2@"), 3)
    assert "HTTP 404" in message
    assert "hunter2" not in message
    login = base64.b64encode(b"me:hunter2").decode()
    assert [r.headers["Authorization"] for r in mirror.requests] == [f"Basic {login}"]
    assert [r.headers["Authorization"] for r in other.requests] == [None]


def test_a_proxy_that_refuses_is_named(site):
    with WebServer(lambda _: Reply()) as proxy:  # it answers CONNECT with 501
        message = pull(site, "https://mirror.invalid/", 3, https_proxy=proxy.url)
    assert "the proxy in https_proxy answered HTTP 501" in message


@pytest.mark.parametrize(
    ("reply", "status", "words", "requests"),
    [
        (Reply(headers={"Content-Length": str(1 << 40)}), 2, "over the limit", 1),
        (Reply(status=302, headers={"Location": "/again"}), 3, "redirects", 11),
        (Reply(status=302, headers={"Location": "file:///dev/null"}), 3, "protocol", 1),
    ],
)
def test_a_download_ends_at_its_limits(site, reply, status, words, requests):
    with WebServer(lambda _: reply) as server, WebServer(lambda _: Reply()) as proxy:
        assert words in pull(site, server.url, status, http_proxy=proxy.url)
    assert (len(server.requests), proxy.requests) == (requests, [])
