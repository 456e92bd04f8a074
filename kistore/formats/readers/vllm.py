"""What `vllm bench serve --save-result` writes."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from kistore.formats.harness.serving import Served, add_serving_run
from kistore.formats.importer import Importer
from kistore.formats.node import Node
from kistore.manifests.canonical import present


def matches(document: Any) -> bool:
    return isinstance(document, dict) and document.keys() >= {"completed", "output_throughput"}


def read_document(summary: Node, importer: Importer) -> None:
    date = None
    with suppress(ValueError):
        date = datetime.strptime(summary.text_at("date") or "", "%Y%m%d-%H%M%S")
    # The usual backend, openai, names an API that any engine may speak.
    backend = summary.text_at("backend") or "vllm"
    engine = "vLLM" if backend.startswith(("openai", "vllm")) else backend
    served = Served(
        "vllm_bench",
        engine,
        summary.text_at("model_id"),
        summary.text_at("tokenizer_id"),
        date=date,
        settings=present(label=summary.text_at("label") or None),
    )
    add_serving_run(summary, served, importer)
