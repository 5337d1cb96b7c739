from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sweep_core.errors import InputError
from sweep_core.http import HttpAccess, parse_headers, read_certificates, retry_after_s, route_to
from sweep_lab.inputs.options import ServerOptions
from tests.support import sweepfarm


def test_a_file_of_headers_as_people_save_it():
    Path("h.txt").write_bytes(b"\xef\xbb\xbfX-Key :  a b \r\n\r\nHost:game\r\n")
    headers = parse_headers(" @h.txt")
    route = route_to("https://proxy/game#127.0.0.2", HttpAccess(headers))
    assert route == ("127.0.0.2", 443, "proxy", "/game", "X-Key: a b\r\nHost: game\r\n")
    assert "a b" not in f"{headers} {headers!r} {route}"


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("s3cret", "'Name: value'"),
        ("A: s3cret\r\nB: c", "on one line"),
        ("A: s3cr\u00e9t", "ASCII"),
        ("Content-Length: 5", "cannot be set"),
        ("Authorization: ", "has no value"),
        ("A: " + "s3cret" * 6000, "at most 32,768"),
        ("@missing", "cannot read"),
    ],
    ids=lambda each: each[:20],
)
def test_a_bad_header_is_refused_without_its_value(typed, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        ServerOptions.parse({"header": typed})
    assert "s3cr" not in str(refusal.value)


@given(st.text("aA:@ \t\r\n\0\u2028"))
def test_no_header_can_end_a_request_s_head(typed):
    with suppress(InputError):
        assert all(line.replace("\t", "").isprintable() for line in parse_headers(typed).lines)


def test_only_certificates_are_taken_from_a_file_and_ssl_cert_file_may_be_relative(monkeypatch):
    certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----"
    key = certificate.replace("CERTIFICATE", "PRIVATE KEY")
    Path("ca.pem").write_text(f"# Gr\u00fcn\n{key}\n{certificate}\n", newline="\r\n")
    monkeypatch.setenv("SSL_CERT_FILE", "ca.pem")
    assert ServerOptions.parse({"server": "https://game"}).access.ca_pem == certificate
    Path("key.pem").write_text(key)
    with pytest.raises(InputError, match="holds no certificate"):
        read_certificates("key.pem")


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        (b" 2", 2),
        (b"0.5", 0.5),
        (b"9999", 30),
        (b"Thu, 01 Jan 1970 00:01:47 GMT", 7),
        (b"-1", 0),
        (b"", 0),
    ],
)
def test_retry_after_is_seconds_or_a_date(value, seconds):
    assert retry_after_s(value, now=100) == seconds


def test_an_unquoted_header_is_not_repeated_in_the_error():
    done = sweepfarm("run", "--header", "Authorization:", "Bearer", "s3cret")
    assert (done.returncode, "quotes" in done.stderr, "s3cret" in done.stderr) == (2, True, False)
