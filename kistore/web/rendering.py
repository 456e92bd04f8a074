"""The templates, and what they may call."""

import re
from functools import cache
from typing import Any

from kistore.errors import StoreError
from kistore.manifests.canonical import hex_of, short
from kistore.manifests.kinds import noun
from kistore.text import claim_tables, quantities, record_rows, sections, spec_rows, words
from kistore.web import NO_EXTRA
from kistore.web.addresses import address, sibling

try:
    import jinja2
except ImportError:
    raise StoreError(NO_EXTRA) from None


def _inert(value: Any) -> Any:
    """Escaping leaves control characters, which reorder text in a page and break a feed."""
    return words.plain_lines(value) if type(value) is str and not value.isprintable() else value


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kistore.web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_inert,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.tests["https"] = lambda text: bool(re.fullmatch(r"https://\S+", text or ""))
    environment.filters |= {"short": short, "hex": hex_of, "noun": noun, "as_text": words.as_text}
    environment.globals |= {
        "address": address,
        "sibling": sibling,
        "amounts": quantities,
        "claims": claim_tables,
        "text": sections,
        "credit": record_rows.credit,
        "flattened": spec_rows.flattened,
        "counted": words.counted,
        "why_left_out": words.why_left_out,
        "FLAGS": words.FLAGS,
    }
    return environment
