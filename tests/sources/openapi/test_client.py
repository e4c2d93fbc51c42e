import datetime
import gzip
import json
import ssl
import time
from base64 import b64encode
from contextlib import closing
from ipaddress import ip_address
from itertools import pairwise

import pytest

from stagepost.core.errors import ContractError, StagepostError
from stagepost.sources.openapi import transport
from tests.sources.openapi.reading import scan
from tests.sources.openapi.server import DROP, Reply, Server, by_offset, spec_of, things

KEY = "s3cr/et+k&ey"


def secured(scheme):
    return spec_of(security=[{"main": []}], components={"securitySchemes": {"main": scheme}})


IN_HEADER = secured({"type": "apiKey", "in": "header", "name": "api-key"})
IN_QUERY = secured({"type": "apiKey", "in": "query", "name": "k"})


def in_turn(*replies):
    waiting = list(replies)
    return lambda _: waiting.pop(0) if len(waiting) > 1 else waiting[0]


@pytest.mark.parametrize(
    ("spec", "source", "header", "value"),
    [
        (IN_HEADER, {"api_key": KEY}, "api-key", KEY),
        (secured({"type": "apiKey", "in": "cookie", "name": "s"}), {"api_key": KEY}, "Cookie", f"s={KEY}"),
        (secured({"type": "http", "scheme": "bearer"}), {"api_key": KEY}, "Authorization", f"Bearer {KEY}"),
        (secured({"type": "http", "scheme": "basic"}), {"api_key": "a:b"}, "Authorization", "Basic YTpi"),
        (None, {"api_key": KEY + "\n", "api_key_header": "X-Key"}, "X-Key", KEY),
        (None, {"token": KEY}, "Authorization", f"Bearer {KEY}"),
        (None, {"username": "å", "password": "b"}, "Authorization", "Basic " + b64encode("å:b".encode()).decode()),
        (None, {"headers": {"X-Tenant": "north"}}, "X-Tenant", "north"),
    ],
)
def test_credentials_are_sent_as_the_spec_or_the_contract_says(server, read, spec, source, header, value):
    server.answer = by_offset(things(15))
    read(spec, page_size=10, **source)
    assert {request.headers[header] for request in server.requests} == {value}


def test_a_key_in_the_query_follows_next_links_and_stays_out_of_the_resume_token(server, read):
    server.answer = in_turn({"items": things(2), "next": "/things?at=2&k=s3cr%2Fet%2Bk%26ey"}, Reply(status=500))
    landed = read(IN_QUERY, api_key=KEY, retry_max=0)
    assert server.requests[1].query == {"at": "2", "k": KEY}
    assert "s3cr" not in json.dumps(landed.memory) + landed.ending.error


@pytest.mark.parametrize("spec", [IN_HEADER, IN_QUERY])
@pytest.mark.parametrize("way", ["link", "redirect"])
def test_another_origin_gets_no_credentials(server, elsewhere, read, spec, way):
    cookie = {"Set-Cookie": "session=s3cr"}
    there = f"{elsewhere.url}/more" + "?k=s3cr%2Fet%2Bk%26ey" * (spec is IN_QUERY)
    redirect = Reply(status=302, headers={"Location": there, **cookie})
    server.answer = in_turn(redirect if way == "redirect" else Reply({"items": [], "next": there}, headers=cookie))
    elsewhere.answer = in_turn({"items": things(3), "total": 3})
    landed = read(spec, api_key=KEY, token="s3cr", headers={"X-Own": "s3cr"}, params={"token": "s3cr"})
    assert landed.ids == [0, 1, 2]
    assert [("s3cr" in f"{request.query}{request.headers}") for request in server.requests + elsewhere.requests] == [
        True,
        False,
    ]


def test_a_redirect_within_the_origin_keeps_the_key_and_a_loop_of_them_ends(server, read):
    server.answer = in_turn(Reply(status=301, headers={"Location": "/moved"}))
    with pytest.raises(StagepostError, match="redirects more than 10 times"):
        read(IN_HEADER, api_key=KEY)
    assert (server.requests[1].path, server.requests[1].headers["api-key"]) == ("/moved", KEY)


def test_oauth2_tokens_are_fetched_once_and_renewed_when_refused(server, read):
    issued = []

    def answer(request):
        if request.path == "/token":
            issued.append((request.form, request.headers["Authorization"]))
            return {"access_token": f"t{len(issued)}", "expires_in": 600}
        expected = "Bearer t2" if request.number("offset") >= 20 else "Bearer t1"
        return by_offset(things(25))(request) if request.headers["Authorization"] == expected else Reply(status=401)

    server.answer = answer
    spec = secured({"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": "/token"}}})
    assert len(read(spec, client_id="a", client_secret="b", scopes=["x", "y"], page_size=10).rows) == 25
    assert issued == [({"grant_type": "client_credentials", "scope": "x y"}, "Basic YTpi")] * 2


def test_a_spec_cannot_send_the_client_secret_to_another_origin(elsewhere, read):
    spec = secured({"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": f"{elsewhere.url}/token"}}})
    with pytest.raises(ContractError, match="set it as `token_url`"):
        read(spec, client_id="a", client_secret="b")
    assert not elsewhere.requests


def test_a_fetched_spec_cannot_send_the_key_to_another_origin(server, elsewhere, read):
    server.answer = in_turn(IN_HEADER | {"servers": [{"url": elsewhere.url}]})
    with pytest.raises(ContractError, match="give that as `base_url`"):
        read(f"{server.url}/openapi.json", base_url=None, api_key=KEY)
    elsewhere.answer = by_offset(things(3))
    assert read(f"{server.url}/openapi.json", base_url=None).ids == [0, 1, 2]


def test_a_key_that_the_server_quotes_is_taken_out_of_the_message(server, read):
    server.answer = in_turn(Reply(b"x" * 192 + KEY.encode(), status=401))
    with pytest.raises(StagepostError, match=r"answered 401: x+\*\*\*\. Check the credentials"):
        read(IN_HEADER, api_key=KEY)
    assert len(server.requests) == 1


def test_a_key_with_a_line_break_is_refused_without_being_shown(read):
    with pytest.raises(ContractError, match=r"^`api_key` holds a line break"):
        read(IN_HEADER, api_key="a\r\nb")


def test_retry_after_is_obeyed_in_seconds_and_as_a_date_and_in_the_end_the_pages_are_kept(server, read):
    dated = {"Date": "Mon, 01 Jan 2001 00:00:00 GMT", "Retry-After": "Mon, 01 Jan 2001 00:00:01 GMT"}
    busy = [Reply(status=429, headers=headers) for headers in ({"Retry-After": "1.5"}, dated, {})]
    server.answer = in_turn({"count": 9, "items": things(3)}, *busy)
    landed = read(spec_of(), retry_max=3)
    waits = [after.at - before.at for before, after in pairwise(server.requests[1:])]
    assert len(waits) == 3 and waits[0] >= 1.5 and waits[1] >= 1
    assert landed.ids == [0, 1, 2]
    assert "answered 429, in 4 tries" in landed.ending.error


def test_a_wait_of_hours_is_not_sat_out(server, read):
    server.answer = in_turn(Reply(status=503, headers={"Retry-After": "86400"}))
    with pytest.raises(StagepostError, match="a wait of 86,400 s"):
        read(spec_of())


def test_server_errors_dropped_connections_and_cut_replies_are_retried(server, read):
    cut = Reply(b'{"items": [', headers={"Content-Length": 500, "Connection": "close"})
    server.answer = in_turn(Reply(status=502), DROP, cut, {"total": 2, "items": things(2)})
    assert read(spec_of()).ids == [0, 1]


def test_a_base_url_that_lacks_the_specs_prefix_is_pointed_out(server, read):
    server.answer = in_turn(Reply(status=404))
    with pytest.raises(StagepostError, match="`base_url` ends in /ws/api"):
        read(spec_of(servers=[{"url": "/ws/api"}]))


def test_a_silent_server_times_out(server, read):
    server.answer = lambda _: time.sleep(5)
    with pytest.raises(StagepostError, match=r"did not answer within 0\.05 s, in 2 tries"):
        read(spec_of(), timeout=0.05, retry_max=1)


def test_a_reply_is_limited_by_its_size_once_unzipped(server, read, monkeypatch):
    monkeypatch.setattr(transport, "MAX_REPLY_BYTES", 2**20)
    server.answer = in_turn(Reply(gzip.compress(b" " * 2**22), headers={"Content-Encoding": "gzip"}))
    with pytest.raises(StagepostError, match="over 1 MB, the limit"):
        read(spec_of())


@pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")
def test_a_certificate_is_verified_unless_it_is_trusted(tmp_path):
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    dates = datetime.datetime(2020, 1, 1), datetime.datetime(2099, 1, 1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "own.pem").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "own.pem")
    with closing(Server(tls)) as server:
        server.answer = by_offset(things(2))
        with pytest.raises(StagepostError, match="no certificate that this machine trusts"):
            scan(tmp_path, server, spec_of())
        assert scan(tmp_path, server, spec_of(), trust_cert=True).ids == [0, 1]
