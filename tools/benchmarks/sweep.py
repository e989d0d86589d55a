"""The bundled problems on many shapes: is every variant right, and how far from the fastest is the automatic choice?"""

import json
import os
import random
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from markdown import table
from program import Json, Kiln, median, shape
from targets import at_least, at_most

Shape = dict[str, float]


@dataclass(frozen=True)
class Grid:
    problem: str
    dtypes: list[str]
    shapes: list[Shape]


def gp_shape(b: int, n: int, m: int, d: int) -> Shape:
    return {"B": b, "N": n, "M": m, "D": d, "lengthscale": d**0.5 / 2}


def random_products(count: int) -> list[Shape]:
    """Log-uniform sizes, of which two in three are rounded up to multiples of 8, 64 or 128."""
    generator = random.Random(0)

    def size(least: int, most: int) -> int:
        drawn = int(least * (most / least) ** generator.random())
        unit = generator.choice([1, 1, 8, 8, 64, 128])
        return drawn + -drawn % unit if drawn >= unit else drawn

    return [{"M": size(1, 4096), "N": size(64, 8192), "K": size(64, 8192)} for _ in range(count)]


PRODUCTS: list[Shape] = [
    {"M": m, "N": n, "K": k}
    for m in (1, 3, 40, 128, 300, 1500)
    for n, k in ((200, 384), (1000, 2048), (2999, 1001), (1501, 1024), (5120, 512), (4096, 4096))
]
PRODUCTS += [{"M": m, "N": n, "K": k} for m in (1, 4, 24) for n, k in ((32000, 1024), (50257, 768), (128256, 1024))]
PRODUCTS += random_products(40)
GRIDS = [
    Grid(
        "gp_posterior",
        ["f32", "f64"],
        [
            gp_shape(b, n, m, 3)
            for n in (13, 57, 120, 190, 400)
            for b, m in ((2, 20), (1, 20000), (40, 100), (700, 12), (500, 200))
        ],
    ),
    Grid("cholesky", ["f32", "f64"], [{"B": b, "N": n} for n in (21, 90, 150, 230, 601) for b in (2, 100, 500)]),
    Grid(
        "softmax",
        ["f32", "bf16"],
        [{"M": m, "N": n} for n in (21, 77, 3000, 12001, 65536, 300001) for m in (2, 40, 600, 200000) if m * n < 5e7],
    ),
    Grid("matmul", ["f32"], PRODUCTS),
    Grid("linear", ["bf16", "f8_e4m3"], PRODUCTS),
    Grid("pose_transform", ["f32", "f16"], [{"B": b, "N": n} for b, n in ((1, 5), (3, 100001), (50000, 7))]),
]


def bench_shapes(kiln: Kiln, problem: Json, shapes: list[Shape], dtype: str) -> list[Json]:
    name = problem["name"]
    arch = kiln("devices")["devices"][0]["arch"]

    def compile_ahead(dims: Shape, variant: str) -> None:
        settings = [f"-D{key}={value}" for key, value in dims.items()]
        kiln.attempt("compile", name, "--arch", arch, "--dtype", dtype, "--variant", variant, *settings)

    # `bench` takes one shape at a time, which would leave most cores idle.
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_ahead, *zip(*product(shapes, problem["variants"]), strict=True)))
    cases = {f"shape{i}": dims for i, dims in enumerate(shapes)}
    with tempfile.TemporaryDirectory() as folder:
        spec = Path(folder) / "sweep.yaml"
        spec.write_text(json.dumps({"problem": name, "cases": cases}))
        chosen = [f"--case={case}" for case in cases]
        answer = kiln.attempt("bench", spec, *chosen, "--dtype", dtype, "--sample-time", 0.005, "--no-tuning")
    runs: list[Json] = answer["runs"]
    if {run["case"] for run in runs} != set(cases):
        raise SystemExit(f"the sweep stopped early: {answer['error']['message']}")
    return runs


def summarise(problem: str, dtype: str, runs: list[Json]) -> list[str]:
    failed = [run for run in runs if run["status"] != "ok"]
    for run in failed:
        print(f"{run.get('variant')} {run['dims']}, seed {run.get('seed')}: {run['error']['message']}")
    fastest: dict[str, float] = defaultdict(lambda: float("inf"))
    for run in runs:
        if run["status"] == "ok":
            fastest[run["case"]] = min(fastest[run["case"]], median(run))
    chosen = [run for run in runs if run.get("automatic") and "timing" in run]
    speedup = min(run["timing"].get("speedup", 1) for run in chosen)
    worst = max(chosen, key=lambda run: median(run) / fastest[run["case"]])
    ratio = median(worst) / fastest[worst["case"]]
    at_most(f"the count of wrong runs of {problem} in {dtype}", len(failed), 0)
    at_least(f"the least speed-up of {problem} in {dtype}", speedup, 1 / 1.02)
    at_most(f"the worst ratio to the fastest variant of {problem} in {dtype}", ratio, 1.15)
    counts = map(str, (len(fastest), len(runs), len(failed)))
    return [problem, dtype, *counts, f"{speedup:.2f}", f"{ratio:.2f} at {shape(worst)}"]


def sweep(kiln: Kiln) -> str:
    problems = {problem["name"]: problem for problem in kiln("list")["problems"]}
    parts = [
        (grid.problem, dtype, bench_shapes(kiln, problems[grid.problem], grid.shapes, dtype))
        for grid in GRIDS
        for dtype in grid.dtypes
    ]
    if path := os.environ.get("KILN_SWEEP_JSON"):
        Path(path).write_text(json.dumps(parts))
    header = ["Problem", "dtype", "Shapes", "Runs", "Wrong", "Least speed-up", "Worst ratio to the fastest variant"]
    return f"\n{parts[0][2][0]['device_name']}.\n\n" + table(header, (summarise(*part) for part in parts))
