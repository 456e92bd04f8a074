"""What SGLang's `bench_serving --output-file` appends, one run a line."""

from typing import Any

from kistore.formats.harness.serving import Served, add_serving_run
from kistore.formats.importer import Importer
from kistore.formats.node import Node

# Of the server's many settings, those that a comparison is usually about. Others hold secrets.
_SETTINGS = (
    "tp_size",
    "dp_size",
    "pp_size",
    "dtype",
    "quantization",
    "kv_cache_dtype",
    "attention_backend",
    "speculative_algorithm",
)


def matches(document: Any) -> bool:
    return isinstance(document, dict) and "total_output_tokens_retokenized" in document


def read_document(summary: Node, importer: Importer) -> None:
    server = summary.get("server_info") or Node({}, summary.origin)
    backend, gpus = summary.text_at("backend") or "sglang", server.number_at("tp_size")
    # With attention alone data-parallel, the copies share the tensor-parallel GPUs.
    copies = 1 if server.value.get("enable_dp_attention") else server.number_at("dp_size") or 1
    path = server.text_at("model_path")
    served = Served(
        "sglang_bench",
        "SGLang" if backend.startswith("sglang") else backend,
        model=path.rstrip("/").rpartition("/")[2] if path and path.startswith("/") else path,
        dataset=summary.text_at("dataset_name"),
        version=server.text_at("version"),
        gpus=int(gpus * copies * (server.number_at("pp_size") or 1))
        if gpus and gpus < 1e6
        else None,
        settings={
            name: value
            for name in _SETTINGS
            if (value := server.value.get(name)) not in (None, "auto", 1)
        },
    )
    add_serving_run(summary, served, importer)
