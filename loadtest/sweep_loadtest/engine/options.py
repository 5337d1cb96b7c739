"""The options that the engine and its workload add to Locust's command line and web form."""

import socket
import ssl
from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from random import getrandbits
from typing import Any

from sweep_core.addresses import LOOPBACK, parse_server_url, shards_behind
from sweep_core.durations import MAX_DURATION_S
from sweep_core.errors import InputError
from sweep_core.http import Headers, HttpAccess, parse_headers, read_certificates
from sweep_loadtest.engine.config import LoadTest, ServerUnderTest, Timeouts
from sweep_loadtest.engine.connection import tls_context
from sweep_loadtest.engine.shapes import ARRIVALS, MAX_RATE, SHAPES
from sweep_loadtest.engine.workload import GeneratorWorkload

DEFAULT_HOST = f"http://{LOOPBACK}:8000"


def add_options(workload: GeneratorWorkload, parser: Any) -> None:
    parser.set_defaults(web_host=LOOPBACK, master_bind_host=LOOPBACK)

    def add(flag: str, help: str, in_form: bool = False, **keywords: Any) -> None:
        variable = f"LOCUST_{_attribute(flag).upper()}"
        parser.add_argument(
            flag, help=help, env_var=variable, include_in_web_ui=in_form, **keywords
        )

    for flag, keywords in workload.options.items():
        add(flag, **keywords)
    add("--rate", "Requests a second in all; 0 lets users set it", True, type=float, default=0.0)
    add("--shape", "How the load varies over --run-time", choices=list(SHAPES), default="steady")
    add("--arrivals", "How --rate spaces its requests", choices=ARRIVALS, default="even")
    add("--arrival-seed", "Repeats the times of Poisson arrivals", type=int)
    add("--reply-timeout", "Seconds until a request fails", type=float, default=60.0)
    add("--header", "'Name: value' for every request, or @FILE with one a line", action="append")
    add("--ca-cert", "A PEM file of the certificates to trust instead of the system's")
    add("--metrics-port", "Serve Prometheus metrics on this port", type=int)
    add("--metrics-host", "The address to serve them on", default=LOOPBACK)


def _attribute(flag: str) -> str:
    return flag.removeprefix("--").replace("-", "_")


def workload_options_of(workload: GeneratorWorkload, options: Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in map(_attribute, workload.options)}


def duration_of(options: Namespace) -> float:
    """The test's length in seconds. A steady one lasts until Locust stops it."""
    if options.shape == "steady":
        return float(MAX_DURATION_S)
    if not options.run_time:
        raise InputError(f"--shape {options.shape} needs a --run-time")
    return float(options.run_time)


def load_test_of(
    workload: GeneratorWorkload, options: Namespace, host: str | None, access: HttpAccess
) -> LoadTest:
    seed = getrandbits(32) if options.arrival_seed is None else options.arrival_seed
    return LoadTest(
        rate=parse_rate(options.rate or 0),
        servers=list(map(ServerUnderTest, shards_of(host))),
        workload_options=workload_options_of(workload, options),
        shape=options.shape,
        curve=SHAPES[options.shape],
        duration_s=duration_of(options),
        timeouts=Timeouts(options.reply_timeout, options.reply_timeout),
        arrival_seed=str(seed) if options.arrivals == "poisson" else None,
        access=access,
    )


def parse_rate(typed: object) -> float:
    with suppress(ValueError):
        if 0 <= (rate := float(str(typed))) <= MAX_RATE:
            return rate
    raise InputError(f"the rate is a plain number from 0 to {MAX_RATE}, not {typed!r}")


def access_of(options: Namespace) -> HttpAccess:
    lines = tuple(line for typed in options.header or () for line in parse_headers(typed).lines)
    ca_pem = read_certificates(options.ca_cert) if options.ca_cert else ""
    Headers(lines).check_no_encoding()
    try:
        if ca_pem:
            tls_context(ca_pem)
    except ssl.SSLError:
        raise InputError(f"{options.ca_cert} holds a damaged certificate") from None
    return HttpAccess(Headers(lines), ca_pem)


def check_form(workload: GeneratorWorkload, form: Mapping[str, str]) -> None:
    """Raise `SweepfarmError` if the web form holds a value that no test can use."""
    parse_rate(form.get("rate", 0))
    shards_of(form.get("host"))
    for flag, keywords in workload.options.items():
        typed, choices = form.get(name := _attribute(flag)), keywords.get("choices")
        if choices and typed is not None and typed not in choices:
            raise InputError(f"the {name} is one of {', '.join(choices)}, not {typed!r}")


def shards_of(host: str | None) -> list[str]:
    """The URLs behind `--host`, which may list several, or give a name with several addresses."""
    urls = [parse_server_url(each) for each in (host or DEFAULT_HOST).split(",")]
    return shards_behind(urls, socket.getaddrinfo)
