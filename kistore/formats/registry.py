"""The formats that `add` reads. Each is the module of its name, loaded only when it is needed.

Every module has `matches`, given a table's `Input` or else the file's first document, and
`read(source: Input, reading: Reading)`. Those in HARNESSES have `read_document(document: Node,
reading)` instead of `read`. Those in FOLDERS also have `read_folder(path, reading)`.
"""

from importlib import import_module
from types import ModuleType

from kistore.errors import UsageError, suggestion

HARNESSES = ("google-benchmark", "nvbench", "pytest-benchmark", "hyperfine", "pyperf", "flashinfer")
# Both in the order in which they are tried.
DOCUMENTS = ("manifests", "catalog", *HARNESSES, "kernelbench")
TABLES = ("liger", "csv", "triton")
FORMATS = (*DOCUMENTS, *TABLES, "page")
# Each with the subfolders that it is known by, so that no reader is loaded to look at a folder.
FOLDERS = {
    "kernelbench": ("KernelBench", "results/timing"),
    "flashinfer": ("traces", "definitions"),
}


def reader(name: str) -> ModuleType:
    if name not in FORMATS:
        hint = suggestion(name, FORMATS) or f": choose from {', '.join(FORMATS)}"
        raise UsageError(f'unknown format "{name}"{hint}')
    return import_module(f"kistore.formats.readers.{name.replace('-', '_')}")
