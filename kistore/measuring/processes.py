"""Running a command to its end, with nothing of it left over."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from shlex import join
from uuid import uuid4

from kistore.errors import InputError

_MARK = "KISTORE_JOB"
_TAIL_BYTES, _TAIL_LINES = 4000, 15


class CommandFailed(InputError):
    pass


def execute(
    command: Sequence[str], folder: Path, env: Mapping[str, str], timeout: float | None, logs: Path
) -> Path:
    """The file in `logs` that has what it printed."""
    printed, said, mark = logs / "printed", logs / "said", uuid4().hex
    shown = f"`{join(command)[:300]}`"
    with printed.open("wb") as out, said.open("wb") as err:
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env={**env, "PWD": str(folder), _MARK: mark},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise CommandFailed(f"{shown} could not be started: {cause}") from None
        try:
            code = process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise CommandFailed(f"{shown} was stopped after {timeout:g} s (--timeout)") from None
        finally:
            _kill(process, mark)
    if code:
        how = f"exited with {code}" if code > 0 else f"was killed by signal {-code}"
        raise CommandFailed("\n".join([f"{shown} {how}", *_tail(printed), *_tail(said)]))
    return printed


def _kill(process: subprocess.Popen[bytes], mark: str) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    # A child may have left the group. On Linux it is still known by what it inherited.
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if f"{_MARK}={mark}".encode() in environment.read_bytes():
                os.kill(int(environment.parent.name), signal.SIGKILL)


def _tail(log: Path) -> list[str]:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _TAIL_BYTES))
        lines = file.read().decode(errors="replace").splitlines()
    return [f"  {line}" for line in lines[-_TAIL_LINES:]]
