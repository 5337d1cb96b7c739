"""A contest server that takes only requests with a key: python examples/guarded_server.py"""

from fastapi import Response

from sweep_core.settings import load_settings
from sweep_server.contest.app import create_app
from sweep_server.contest.serving import serve
from sweep_server.hosting import listen, url_of

app = create_app(load_settings())


@app.middleware("http")
async def require_a_key(request, call_next):
    if request.headers.get("x-key") != "secret":
        return Response(status_code=401)
    return await call_next(request)


listener = listen("127.0.0.1", 8000)
print(url_of(listener))
serve(app, listener)
