"""This machine's processor."""

import os
import platform
import re
from pathlib import Path

from kistore.errors import StoreError
from kistore.formats.hardware import describe
from kistore.formats.probe.common import UNKNOWN, Probed, output_of
from kistore.manifests.canonical import present
from kistore.manifests.naming import token


def probe_cpu() -> Probed:
    if platform.system() == "Darwin":
        product = output_of("sysctl", "-n", "machdep.cpu.brand_string").strip()
    else:
        text = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
        facts = dict(re.findall(r"^(.+?)\s*: (.+)$", text.split("\n\n")[0], re.MULTILINE))
        arm = [
            f"{field} {facts[field]}" for field in ("CPU implementer", "CPU part") if field in facts
        ]
        product = " ".join(facts.get("model name", "").split()) or ", ".join(arm)
    if not product:
        raise StoreError("this machine does not name its processor: name it with --hardware")
    about = {"product": product, "architecture": token(platform.machine() or UNKNOWN)}
    hardware = describe(product) | about | present(count=os.cpu_count())
    return Probed({"hardware": hardware, "software": {"operatingSystem": platform.system()}}, {})
