"""Pages and a read-only JSON API, live or as static files. Needs the `web` extra."""

NO_EXTRA = "pages need kistore's extra, [web]: pip install jinja2 starlette uvicorn"
