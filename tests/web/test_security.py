"""Requests to the suite's own server, with and without what the user's browser would send."""

import re
from http.client import HTTPConnection
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest

from eqgen.data.readers.grid import MAX_BYTES

WEBSOCKET_PATH = "/_nicegui_ws/socket.io/?EIO=4&transport=websocket"
WEBSOCKET_HEADERS = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}


@pytest.fixture(scope="module")
def send_request(server):
    """A function that returns the response's status, headers and body. By default it sends the cookie."""
    address = urlsplit(server.address)
    cookie = f"eqgen-{address.port}={parse_qs(address.query)['token'][0]}"

    def send(path, headers=(), method="GET"):
        connection = HTTPConnection(address.hostname, address.port, timeout=120)
        upgrade = WEBSOCKET_HEADERS if "transport=websocket" in path else {}
        connection.request(method, path, headers={"Cookie": cookie, **upgrade, **dict(headers)})
        with connection.getresponse() as response:
            body = b"" if response.status == 101 else response.read()
        connection.close()
        return response.status, response.headers, body

    return send


def test_the_server_listens_only_on_loopback(server):
    sockets = psutil.Process(server.process.pid).net_connections("inet")
    expected = ("127.0.0.1", urlsplit(server.address).port)
    assert [tuple(socket.laddr) for socket in sockets if socket.status == psutil.CONN_LISTEN] == [expected]


def test_the_printed_address_sets_a_cookie_that_other_sites_cannot_use(server, send_request):
    status, headers, _ = send_request(f"/?{urlsplit(server.address).query}", {"Cookie": ""})
    assert status == 200
    assert re.fullmatch(r"eqgen-\d+=[\w-]{43}; HttpOnly; Path=/; SameSite=Strict", headers["Set-Cookie"])
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]


@pytest.mark.parametrize(("path", "accepted_status"), [("/", 200), ("/favicon.ico", 200), (WEBSOCKET_PATH, 101)])
def test_a_request_needs_the_token_and_the_servers_own_host_and_origin(server, send_request, path, accepted_status):
    port = urlsplit(server.address).port
    assert send_request(path, {"Origin": f"http://127.0.0.1:{port}"})[0] == accepted_status
    for headers in (
        {"Cookie": ""},
        {"Cookie": f"eqgen-{port}=wrong"},
        {"Host": f"example.test:{port}"},
        {"Host": f"example.test:{port}", "Origin": f"http://example.test:{port}"},
        {"Origin": "http://example.test"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "null"},
    ):
        status, response_headers, _ = send_request(path, headers)
        assert (status, response_headers["Set-Cookie"]) == (403, None), headers


def test_an_upload_beyond_the_readers_limit_is_refused_before_it_is_sent(send_request):
    assert send_request("/_nicegui/client/x/upload/1", {"Content-Length": str(2 * MAX_BYTES)}, "POST")[0] == 413


def test_only_reports_inside_the_directory_are_served(server, send_request):
    inside = server.directory / "reports" / "served"
    inside.mkdir(parents=True)
    for path in (inside / "report.html", inside / "notes.txt", server.directory / "report.html"):
        path.write_text("content")
    status, headers, body = send_request("/reports/served/report.html")
    assert (status, body) == (200, b"content")
    assert headers["Content-Security-Policy"].startswith("sandbox")
    for path in ("served/notes.txt", "../report.html", "%2e%2e/report.html", f"/{server.directory}/report.html"):
        assert send_request(f"/reports/{path}")[0] == 404
