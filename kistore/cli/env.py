"""kistore env"""

import json

from kistore.cli.common import AsJson
from kistore.cli.output import write
from kistore.store import Store


def env(as_json: AsJson = False) -> None:
    """Print this machine as an environment manifest. It is JSON with or without --json.

    Example: kistore env > environment.json
    """
    write(json.dumps(Store.env(), indent=2))
