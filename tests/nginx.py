"""Debian's nginx in front of a server, on loopback."""

import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

from tests.support import free_port, program, wait_until

SECRET = "Bearer s3cret-4711"
# As a deployment guards the game: a token, a name, and no GET with a body.
GUARDS = f"""
    if ($http_authorization != "{SECRET}") {{ return 401; }}
    if ($host != "localhost") {{ return 421; }}
    set $shape "$request_method$content_length";
    if ($shape ~ "^GET[1-9]") {{ return 400; }}
"""

_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log error.log;
events {{ worker_connections {connections}; }}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    upstream game {{ server {upstream}; keepalive 256; }}
    {http}
    server {{
        listen 127.0.0.1:{port} {ssl};
        listen 127.0.0.2:{port} {ssl};
        {certificate}
        location {prefix}/ {{
            {location}
            proxy_pass http://game/;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
        }}
    }}
}}
"""


@contextmanager
def nginx(target, *, tls=False, prefix="", http="", location="", connections=768):
    """Yields its `url` and, with `tls`, the `ca_cert` file of the private CA that signed for it.

    `http` and `location` are added to those blocks. 768 connections is Debian's default.
    """
    with TemporaryDirectory() as scratch:
        folder, port = Path(scratch), free_port()
        config = _CONFIG.format(
            connections=connections,
            upstream=target.removeprefix("http://"),
            http=http,
            port=port,
            ssl="ssl" * tls,
            certificate=_certify(folder) if tls else "",
            prefix=prefix,
            location=location,
        )
        (folder / "nginx.conf").write_text(config)
        command = [program("nginx"), "-p", folder, "-e", "error.log", "-c", "nginx.conf"]
        with subprocess.Popen(command) as process:

            def listens():
                assert process.poll() is None, (folder / "error.log").read_text()
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    return True

            try:
                wait_until(listens)
                url = f"{'https' if tls else 'http'}://localhost:{port}{prefix}"
                yield SimpleNamespace(url=url, port=port, ca_cert=folder / "ca.pem")
            finally:
                process.kill()


def _certify(folder):
    new = [program("openssl"), "req", "-x509", "-nodes", "-days", "2", "-newkey", "ec"]
    new += ["-pkeyopt", "ec_paramgen_curve:prime256v1"]
    for arguments in (
        "-subj /CN=TestCA -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        "-subj /CN=localhost -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key "
        "-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run([*new, *arguments.split()], cwd=folder, check=True, capture_output=True)
    return "ssl_certificate cert.pem; ssl_certificate_key key.pem;"
