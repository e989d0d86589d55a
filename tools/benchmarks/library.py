"""What the library and the program cost on the host, beside their floors and their peers."""

import importlib.util
import json
import math
import os
import statistics
import subprocess
import tempfile
from unittest import mock

import jit_peers
from markdown import table
from program import ROOT, Kiln
from targets import at_most


def duration(microseconds: float | None) -> str:
    if microseconds is None:
        return ""
    if microseconds < 100:
        return f"{microseconds:.2f} us"
    if microseconds < 1e6:
        return f"{microseconds / 1e3:.3g} ms"
    return f"{microseconds / 1e6:.3g} s"


def library(kiln: Kiln) -> str:
    latency = kiln.path.with_name("kiln_latency")
    own = json.loads(subprocess.run([latency], check=True, stdout=subprocess.PIPE).stdout)
    run = [kiln.path, "run", ROOT / "examples/saxpy.yaml", "--no-check"]
    jit_peers.time_process(*run, runs=1)
    # In turns, since starting the driver varies by more than Kiln adds to it.
    pairs = [
        (jit_peers.time_process(latency, "start", runs=1), jit_peers.time_process(*run, runs=1)) for _ in range(11)
    ]
    own["process_floor"], own["process"] = map(statistics.median, zip(*pairs, strict=True))

    with tempfile.TemporaryDirectory() as folder:
        caches = {"CUPY_CACHE_DIR": f"{folder}/cupy", "TORCH_EXTENSIONS_DIR": f"{folder}/torch"}
        with mock.patch.dict(os.environ, caches):
            cupy = jit_peers.time_cupy() if importlib.util.find_spec("cupy") else {}
            pytorch = jit_peers.time_pytorch() if importlib.util.find_spec("torch") else {}

    def row(label: str, name: str, like: str, target: float = math.inf) -> list[str]:
        at_most(f"'{label}', in us,", own[name], target)
        times = (own[name], own.get(f"{like}_floor"), cupy.get(like), pytorch.get(like))
        return [label, *map(duration, times)]

    rows = [
        row("Host time to launch a binding", "launch", "launch", own["launch_floor"] + 0.15),
        row("Host time to call a `load_inline` function", "call", "launch", own["launch_floor"] + 0.15),
        row("Look up a program in memory", "lookup", "", 0.3),
        row("Bind another pointer", "bind", ""),
        row("Set another value of a dim", "set", ""),
        row("Disk hit to a launchable kernel", "disk", "disk", min(250, cupy.get("disk", 250))),
        row("New source to a launchable kernel", "compile", "compile", 1.15 * own["compile_floor"]),
        row("New process, warm cache, to exit", "process", "process", own["process_floor"] + 1e5),
    ]
    header = ["", "Kiln", "Floor", "CuPy", "PyTorch's `load_inline`"]
    return f"\n{own['device_name']}.\n\n" + table(header, rows)
