import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from msdetect.cli.common import Json, app, running, show


@app.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a token.")] = "127.0.0.1",
    browser: Annotated[bool, typer.Option(help="Open the page, when run from a terminal.")] = True,
    max_upload: Annotated[float, typer.Option(min=0, max=1e6, metavar="GB", help="The limit of one upload.")] = 20,
    assistant_url: Annotated[
        str, typer.Option(metavar="URL", envvar="MSDETECT_ASSISTANT_URL", help="An OpenAI-compatible API's base.")
    ] = "",
    assistant_model: Annotated[
        str, typer.Option(metavar="NAME", envvar="MSDETECT_ASSISTANT_MODEL", help="A model that takes pictures.")
    ] = "",
    assistant_timeout: Annotated[float, typer.Option(min=0.1, metavar="S", help="Its longest silence.")] = 120,
    as_json: Json = False,
) -> None:
    """Open this folder in the browser: count, correct, retrain and ask.

    The assistant's key, if it needs one, is read from MSDETECT_ASSISTANT_KEY.
    """
    import threading
    import webbrowser

    from msdetect.web.assistant import Endpoint
    from msdetect.web.server import Server

    with running():
        key = os.environ.pop("MSDETECT_ASSISTANT_KEY", "").strip()  # So that no job or browser inherits it.
        is_set_up = assistant_url or assistant_model
        endpoint = Endpoint(assistant_url, assistant_model, key, assistant_timeout) if is_set_up else None
        server = Server(Path.cwd(), host, port, round(max_upload * 2**30), endpoint)
    show(as_json, {"url": server.url}, f"msdetect is at {server.url}\nKeep this window open. Ctrl+C stops it.")
    sys.stdout.flush()
    if browser and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
    with suppress(KeyboardInterrupt):
        server.run()
