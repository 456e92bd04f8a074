"""A recipe: what `run` knows and a rerun needs. One that is read is someone else's text."""

from collections.abc import Iterator, Mapping
from shlex import join
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from kistore.errors import InputError
from kistore.manifests.canonical import canonical
from kistore.measuring.privacy import HIDDEN
from kistore.text.words import plain, some_of

# The only variables that a recipe holds, or sets. Each bears on speed, and none loads code.
VARIABLES = (
    "CUBLAS_WORKSPACE_CONFIG",
    "CUDA_LAUNCH_BLOCKING",
    "GOMAXPROCS",
    "MKL_NUM_THREADS",
    "NVIDIA_TF32_OVERRIDE",
    "OMP_NUM_THREADS",
    "OMP_PROC_BIND",
    "OPENBLAS_NUM_THREADS",
    "PYTHONHASHSEED",
    "PYTORCH_CUDA_ALLOC_CONF",
    "RAYON_NUM_THREADS",
    "TORCH_CUDA_ARCH_LIST",
)
_MOST_LISTED = 12


class RunRecipe(BaseModel):
    """`options` are the flags of `add`, and `machine` the spec that `kistore env` gave.

    `imports` are the checkout's folders that Python took the project from.
    """

    model_config = ConfigDict(strict=True, frozen=True)

    command: Annotated[list[str], Field(min_length=1)]
    setup: str | None = None
    folder: Annotated[str, Field(pattern=r"^[^/]")] = "."
    imports: list[Annotated[str, Field(pattern=r"^[^/:]+(/[^/:]+)*$")]] = []
    repository: Annotated[str, Field(pattern=r"^https://[!-~]+$")] | None = None
    commit: Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")] | None = None
    edits: str | None = None
    options: dict[str, Any] = {}
    variables: dict[str, str] = {}
    machine: dict[str, Any] = {}
    packages: dict[str, str] = {}
    compilers: dict[str, str] = {}

    @property
    def data(self) -> bytes:
        return canonical(self.model_dump(exclude_none=True))

    @property
    def settings(self) -> dict[str, str]:
        return {name: value for name, value in self.variables.items() if name in VARIABLES}

    @property
    def gap(self) -> str | None:
        """Why nobody can run it again, if so."""
        if self.commit is None:
            return "it was measured outside a git checkout"
        if self.edits:
            return "it was measured with uncommitted changes"
        if any(HIDDEN in text for text in (*self.command, self.setup or "")):
            return (
                "a path outside the checkout, a host, a login or a secret was left out of its "
                f"recipe: {join(filter(None, [self.setup, *self.command]))[:300]}"
            )
        return None

    def lines(self) -> list[str]:
        """All that running it would do. No text of it can pass for another line."""
        facts = {
            "code": f"{self.commit} of {self.repository or 'a repository that it does not name'}",
            "folder": self.folder,
            "imports": join(self.imports),
            "variables": join(f"{name}={value}" for name, value in self.settings.items()),
            "set-up": self.setup,
            "command": join(self.command),
        }
        return [f"  {label:<10} {plain(text)}" for label, text in facts.items() if text]


def read_recipe(data: bytes, name: str) -> RunRecipe:
    try:
        return RunRecipe.model_validate_json(data)
    except ValidationError as error:
        first = error.errors()[0]
        field = "".join(f"{step}: " for step in first["loc"][:1])
        raise InputError(f"the recipe {name} cannot be read: {field}{first['msg']}") from None


def differences(original: RunRecipe, rerun: RunRecipe) -> list[str]:
    """How the rerun's machine, compilers and packages differ. Further packages do not count."""
    from kistore.query.comparison import changed

    found = list(changed("machine", original.machine, rerun.machine))
    for noun, was, now in (
        ("compilers", original.compilers, rerun.compilers),
        ("packages", original.packages, rerun.packages),
    ):
        if changes := list(_versions(was, now)):
            found.append(f"{noun}: {some_of(changes[:_MOST_LISTED], len(changes), '; ')}")
    return found


def _versions(was: Mapping[str, str], now: Mapping[str, str]) -> Iterator[str]:
    """Those that both have come first, as they are likelier to matter."""
    for name in sorted(was, key=lambda name: (name not in now, name)):
        if was[name] != now.get(name):
            yield f"{name} {was[name]} → {now.get(name, 'absent')}"
