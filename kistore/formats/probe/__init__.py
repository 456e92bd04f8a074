"""This machine as an environment. Only what is equal on two machines of one type is in the spec."""

import os
import shutil
from contextlib import suppress
from importlib import metadata

from kistore.formats.probe.common import Probed
from kistore.formats.probe.cpu import probe_cpu
from kistore.formats.probe.gpu import probe_gpu
from kistore.manifests import kinds
from kistore.manifests.canonical import Json, present
from kistore.manifests.naming import slug


def probe() -> Probed:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip() in ("", "-1")
    found = probe_gpu() if shutil.which("nvidia-smi") and not hidden else probe_cpu()
    found.spec["software"] |= _frameworks()
    return Probed(found.spec, found.notes | {"load_average": f"{os.getloadavg()[0]:.2f}"})


def environment_here() -> Json:
    spec = probe().spec
    product = spec["hardware"]["product"]
    return kinds.envelope(kinds.ENVIRONMENT, spec) | {
        "metadata": {"name": slug(product), "title": product}
    }


def _frameworks() -> Json:
    versions = {}
    for name in ("torch", "triton", "jax"):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    torch = versions.pop("torch", None)
    return present(
        framework=torch and {"name": "pytorch", "version": torch}, libraries=versions or None
    )
