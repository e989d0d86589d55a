"""gp_posterior on many shapes: is every variant right, and does the automatic choice ever lose to `library`?"""

import itertools
import json
import os
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from markdown import table
from program import Json, Kiln, median, shape
from targets import at_least, at_most

Shape = dict[str, int]
EVERY_ORDER = [{"B": 8, "N": n, "M": 32, "D": 4} for n in range(1, 601)]
GRID = [
    {"B": b, "N": n, "M": m, "D": 8}
    for n in (8, 24, 64, 100, 160, 200, 256, 320, 512, 1024, 2048, 4096)
    for b, m in ((1, 16), (1, 1024), (1, 32768), (4, 64), (32, 128), (1024, 16), (1024, 256))
    if b * n * (n + m) <= 300_000_000
] + [
    {"B": b, "N": n, "M": m, "D": d}
    for b, n, m in ((1, 32, 8), (1, 128, 32), (1024, 64, 16), (1, 512, 64), (1, 2048, 64))
    for d in (64, 128, 2048)
]


def bench_shapes(kiln: Kiln, shapes: list[Shape], dtype: str) -> list[Json]:
    cases = {f"shape{i}": {**dims, "lengthscale": dims["D"] ** 0.5 / 2} for i, dims in enumerate(shapes)}
    with tempfile.TemporaryDirectory() as folder:
        spec = Path(folder) / "sweep.yaml"
        spec.write_text(json.dumps({"problem": "gp_posterior", "cases": cases}))

        def compile_ahead(job: tuple[Shape, str]) -> None:
            dims = [f"-D{name}={value}" for name, value in job[0].items()]
            kiln.attempt("compile", "gp_posterior", "--arch", arch, "--dtype", dtype, "--variant", job[1], *dims)

        # `bench` takes one shape at a time, which would leave most cores idle.
        arch = kiln("devices")["devices"][0]["arch"]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(compile_ahead, itertools.product(shapes, ["fused", "blocked"])))
        chosen = [word for name in cases for word in ("--case", name)]
        answer = kiln.attempt("bench", spec, *chosen, "--dtype", dtype, "--sample-time", 0.01, "--no-tuning")
    runs: list[Json] = answer["runs"]
    if {run["case"] for run in runs} != set(cases):
        raise SystemExit(f"the sweep stopped early: {answer['error']['message']}")
    return runs


def summarise(label: str, runs: list[Json]) -> list[str]:
    failed = [run for run in runs if run["status"] != "ok"]
    for run in failed:
        print(f"{run.get('variant')} {run['dims']}, seed {run.get('seed')}: {run['error']['message']}")
    fastest: dict[str, float] = defaultdict(lambda: float("inf"))
    for run in runs:
        if run["status"] == "ok":
            fastest[run["case"]] = min(fastest[run["case"]], median(run))
    chosen = [run for run in runs if run.get("automatic") and "speedup" in run.get("timing", {})]
    worst = min(chosen, key=lambda run: run["timing"]["speedup"])
    speedup = worst["timing"]["speedup"]
    regret = max(median(run) / fastest[run["case"]] for run in chosen)
    at_most(f"the count of wrong runs in the sweep of {label}", len(failed), 0)
    at_least(f"the least speed-up in the sweep of {label}", speedup, 1 / 1.05)
    return [label, str(len(runs)), str(len(failed)), f"{speedup:.2f} at {shape(worst)}", f"{regret:.2f}"]


def sweep(kiln: Kiln) -> str:
    parts = {
        "N = 1 to 600, f32": bench_shapes(kiln, EVERY_ORDER, "f32"),
        f"a grid of {len(GRID)}, f32": bench_shapes(kiln, GRID, "f32"),
        f"a grid of {len(GRID)}, f64": bench_shapes(kiln, GRID, "f64"),
    }
    if path := os.environ.get("KILN_SWEEP_JSON"):
        Path(path).write_text(json.dumps(parts))
    device = next(iter(parts.values()))[0]["device_name"]
    header = ["Shapes", "Runs", "Wrong", "Least speed-up over `library`", "Worst ratio to the fastest variant"]
    return f"\n{device}.\n\n" + table(header, (summarise(label, runs) for label, runs in parts.items()))
