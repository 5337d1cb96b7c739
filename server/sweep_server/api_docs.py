"""A FastAPI app whose `/docs` needs no internet, and works under any path prefix."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline

_STATIC = "static-offline-docs"


def documented_app(**options: Any) -> FastAPI:
    """Make the app. Every address is relative, since a proxy need not tell what it strips."""
    app = FastAPIOffline(
        docs_url=None, redoc_url=None, static_url=f"/{_STATIC}", servers=[{"url": "."}], **options
    )
    page = get_swagger_ui_html(
        openapi_url="openapi.json",
        title=app.title,
        swagger_js_url=f"{_STATIC}/swagger-ui-bundle.js",
        swagger_css_url=f"{_STATIC}/swagger-ui.css",
        swagger_favicon_url=f"{_STATIC}/favicon.png",
        swagger_ui_parameters=app.swagger_ui_parameters,
    )
    app.add_route("/docs", lambda _: page, include_in_schema=False)
    app.add_route("/docs/", lambda _: RedirectResponse("../docs"), include_in_schema=False)
    return app
