"""Writing the store out for other tools."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

import orjson

from kistore.actions.output_file import replacing
from kistore.errors import UsageError, suggestion
from kistore.manifests.canonical import Json
from kistore.query.judge import Judge
from kistore.views.writes import ExportResult


def export(judge: Judge, format: str, path: Path) -> ExportResult:
    if format not in _WRITERS:
        hint = suggestion(format, _WRITERS) or f": choose from {', '.join(_WRITERS)}"
        raise UsageError(f'unknown format "{format}"{hint}')
    with replacing(path) as file:
        if path.suffix != ".zst":
            return ExportResult(str(path), format, _WRITERS[format](judge, file))
        from zstandard import ZstdCompressor

        with ZstdCompressor().stream_writer(file, closefd=False) as compressed:
            return ExportResult(str(path), format, _WRITERS[format](judge, compressed))


def _write_lines(rows: Iterable[Json], file: IO[bytes]) -> int:
    return sum(bool(file.write(orjson.dumps(row) + b"\n")) for row in rows)


def _catalog(judge: Judge, file: IO[bytes]) -> int:
    from kistore.actions.catalog_export import catalog_lines

    return _write_lines(catalog_lines(judge), file)


_WRITERS: dict[str, Callable[[Judge, IO[bytes]], int]] = {"catalog": _catalog}
