"""The formats that `add` reads. Each is the module of its name, loaded only when it is needed.

Every module has `read(source: Input, reading: Reading)`. Those in DOCUMENTS also have
`matches(document)`, given the file's first JSON document; those in FOLDERS have
`matches_folder(path)` and `read_folder(path, reading)`; those in TABLES, `matches(source)`.
"""

from importlib import import_module
from types import ModuleType

from kistore.errors import UsageError, suggestion

DOCUMENTS = (
    "catalog",
    "google-benchmark",
    "nvbench",
    "pytest-benchmark",
    "hyperfine",
    "pyperf",
    "flashinfer",
    "kernelbench",
)
FOLDERS = ("kernelbench", "flashinfer")
TABLES = ("liger", "csv", "triton")
FORMATS = ("manifests", *DOCUMENTS, *TABLES)


def reader(name: str) -> ModuleType:
    if name not in FORMATS:
        hint = suggestion(name, FORMATS) or f": choose from {', '.join(FORMATS)}"
        raise UsageError(f'unknown format "{name}"{hint}')
    return import_module(f"kistore.formats.readers.{name.replace('-', '_')}")
