"""The bundled problems beside their peers, floors and targets."""

import os
import tempfile
from pathlib import Path

from chart import dot_chart
from markdown import microseconds, table
from program import ROOT, Json, Kiln, median, shape
from targets import at_least, at_most

HERE = Path(__file__).parent
GP_TARGETS = {
    "small": 18,
    "odd": 25,
    "many_tiny": 20,
    "many": 160,
    "wide": 85,
    "medium": 520,
    "large": 3400,
    "huge": 10400,
}


def card(run: Json) -> str:
    return f"\n{run['device_name']}, microseconds.\n\n"


def label(run: Json) -> str:
    return f"{run['spec']} ({shape(run)}) in {run['dtype']}"


def peer_times(kiln: Kiln, runs: list[Json]) -> tuple[str, list[tuple[float | None, float | None]]]:
    """The line that names the card and the peer; and for each run PyTorch's times, eager and compiled."""
    try:
        import pytorch
    except ImportError:
        return card(runs[0]).replace(",", ", without PyTorch,"), [(None, None)] * len(runs)
    pytorch.check_same_problem(kiln, runs[0]["spec"])
    times = [pytorch.time_peer(run) for run in runs]
    heading = card(runs[0]).replace(",", f", PyTorch {pytorch.version()},")
    return heading, [(peer.eager, peer.compiled) for peer in times]


def gp_posterior(kiln: Kiln) -> str:
    runs = kiln.automatic("gp_posterior")
    heading, peers = peer_times(kiln, runs)
    rows, dots = [], {}
    for run, (eager, compiled) in zip(runs, peers, strict=True):
        at_most(f"the time of {label(run)}, in us,", median(run), GP_TARGETS[run["case"]])
        timing = run["timing"]
        library = timing["baseline_median_us"]
        figures = map(microseconds, (median(run), library, eager, compiled, timing["floor_us"]))
        rows.append([shape(run), run["variant"], *figures])
        dots[shape(run)] = {
            "Kiln": median(run),
            "library": library,
            "PyTorch compiled": compiled,
            "PyTorch eager": eager,
        }
    title = f"gp_posterior in f32 by B, N, M, D: microseconds on one {runs[0]['device_name']}"
    (ROOT / "docs/gp_posterior.svg").write_text(dot_chart(title, dots))
    header = ["B, N, M, D", "Variant", "Kiln", "`library`", "PyTorch eager", "PyTorch compiled", "Floor"]
    return heading + table(header, rows)


def gp_posterior_f64(kiln: Kiln) -> str:
    runs = kiln.automatic("gp_posterior", "--dtype", "f64")
    rows = []
    for run in runs:
        timing = run["timing"]
        figures = map(microseconds, (median(run), timing["baseline_median_us"], timing["floor_us"]))
        at_least(f"the speed-up of {label(run)}", timing["speedup"], 1)
        rows.append([shape(run), run["variant"], *figures])
    return card(runs[0]) + table(["B, N, M, D", "Variant", "Kiln", "`library`", "Floor"], rows)


def share_of_copy(run: Json, target: float | None) -> list[str]:
    share = run["timing"]["copy_us"] / median(run)
    if target:
        at_least(f"the share of copy speed of {label(run)}", share, target)
    return [microseconds(run["timing"]["copy_us"]), f"{share:.1%}"]


def pose_transform(kiln: Kiln) -> str:
    spec = HERE / "pose_beside_empty.yaml"
    large = [spec, "--variant", "fused", "--case", "long", "--case", "many"]
    runs = [run for run in kiln.bench("--case=small", *large) if run["variant"] == "fused"]
    heading, peers = peer_times(kiln, runs)
    for dtype in ("f16", "bf16", "f64"):
        runs += [run for run in kiln.bench(*large, "--dtype", dtype) if run["variant"] == "fused"]
    small = next(run for run in runs if run["case"] == "small")
    empty = small["timing"]["baseline_median_us"]
    at_most(f"the time of {label(small)}, in us,", median(small), empty + 2)
    rows = []
    for run, peer in zip(runs, peers + [(None, None)] * (len(runs) - len(peers)), strict=True):
        target = {"long": 0.97, "many": 0.95}.get(run["case"]) if run["dtype"] == "f32" else 0.93
        cells = share_of_copy(run, target)
        rows.append([shape(run), run["dtype"], *map(microseconds, (median(run), *peer)), *cells])
    header = ["B, N", "dtype", "Kiln", "PyTorch eager", "PyTorch compiled", "Copy", "Share of copy speed"]
    note = f"\nAn empty kernel, timed in turns with the first row, takes {empty:.1f} us.\n"
    return heading + table(header, rows) + note


def cholesky(kiln: Kiln) -> str:
    runs = kiln.automatic("cholesky")
    rows = []
    for run in runs:
        dims = [f"-D{name}={value}" for name, value in run["dims"].items()]
        alone = min(map(median, kiln.bench(HERE / "cusolver_alone.yaml", *dims)))
        ratio = alone / median(run)
        at_least(f"the speed-up over cuSOLVER of {label(run)}", ratio, 2)
        figures = map(microseconds, (median(run), run["timing"]["baseline_median_us"], alone))
        floor = microseconds(run["timing"]["floor_us"])
        rows.append([shape(run), *figures, f"{ratio:.1f}", floor])
    return card(runs[0]) + table(["B, N", "Kiln", "`library`", "cuSOLVER alone", "Ratio", "Floor"], rows)


def softmax(kiln: Kiln) -> str:
    runs = kiln.automatic("softmax")
    rows = []
    for run in runs:
        figures = map(microseconds, (median(run), run["timing"]["baseline_median_us"]))
        cells = share_of_copy(run, 0.9 if run["dims"]["N"] == 4096 else None)
        rows.append([shape(run), run["dtype"], run["variant"], *figures, *cells])
    header = ["M, N", "dtype", "Variant", "Kiln", "`three_pass`", "Copy", "Share of copy speed"]
    return card(runs[0]) + table(header, rows)


def matmul(kiln: Kiln) -> str:
    runs = kiln.automatic("matmul")
    rows = []
    for run in runs:
        timing = run["timing"]
        if run["case"] == "large":
            at_least(f"the share of cuBLAS speed of {label(run)}", timing["speedup"], 0.8)
        figures = map(microseconds, (median(run), timing["baseline_median_us"]))
        rows.append([shape(run), *figures, f"{timing['speedup']:.0%}", f"{timing['gflop_per_s'] / 1e3:.1f}"])
    return card(runs[0]) + table(["M, N, K", "Kiln", "cuBLAS", "Share of cuBLAS speed", "TFLOP/s"], rows)


def compile_times(kiln: Kiln) -> str:
    """From an empty cache, for each case in each dtype, and for the largest matrices that registers hold."""
    extremes = {"gp_posterior": [["-DN=256"], ["-DN=160"]], "cholesky": [["-DN=256"], ["-DN=160"]]}
    rows = []
    for problem in kiln("list")["problems"]:
        name = problem["name"]
        shapes = [["--case", case] for case in problem["cases"]] + extremes.get(name, [])
        kernels = []
        with tempfile.TemporaryDirectory() as cache:
            env = {**os.environ, "KILN_CACHE_DIR": cache}
            for dtype in problem["dtypes"]:
                for words in shapes:
                    kernels += kiln("compile", name, "--arch", "sm_90", "--dtype", dtype, *words, env=env)["kernels"]
        slowest = max(kernels, key=lambda kernel: kernel["compile_ms"])
        seconds = slowest["compile_ms"] / 1e3
        at_most(f"the compile time of {slowest['name']}, in seconds,", seconds, 3)
        rows.append([name, f"`{slowest['name']}`", f"{seconds:.1f}"])
    return "\n" + table(["Problem", "Slowest kernel", "Seconds"], rows)
