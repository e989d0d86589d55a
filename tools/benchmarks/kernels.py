"""The bundled problems beside their peers, floors and targets."""

import os
import tempfile
from pathlib import Path

from chart import dot_chart
from markdown import microseconds, table
from program import ROOT, Json, Kiln, baseline, label, median, shape
from targets import at_least, at_most, check_targets

HERE = Path(__file__).parent
PeerTimes = dict[str, float | None]


def card(run: Json) -> str:
    return f"\n{run['device_name']}, microseconds.\n\n"


def peer_times(kiln: Kiln, runs: list[Json], compiled: bool = False) -> tuple[str, list[PeerTimes]]:
    """The line that names the card and the peer; and for each run the peers' times, by the names of their columns."""
    try:
        import pytorch
    except ImportError:
        return card(runs[0]).replace(",", ", without PyTorch,"), [{} for _ in runs]
    pytorch.check_same_problem(kiln, runs[0]["spec"])
    heading = card(runs[0]).replace(",", f", PyTorch {pytorch.version()},")
    return heading, [pytorch.time_peers(run, compiled) for run in runs]


def beside_peers(runs: list[Json], peers: list[PeerTimes], baseline_name: str) -> str:
    rows = []
    for run, peer in zip(runs, peers, strict=True):
        check_targets(run, baseline(run))
        figures = map(microseconds, (median(run), baseline(run), *peer.values(), run["timing"]["copy_us"]))
        rows.append([shape(run), run["dtype"], run["variant"], *figures, teraflops(run)])
    header = [", ".join(runs[0]["dims"]), "dtype", "Variant", "Kiln", baseline_name, *peers[0], "Copy", "TFLOP/s"]
    return table(header, rows)


def teraflops(run: Json) -> str:
    rate = run["timing"].get("gflop_per_s")
    return f"{rate / 1e3:.1f}" if rate else ""


def plain_section(kiln: Kiln, baseline_name: str, *words: str) -> str:
    runs = kiln.automatic(*words)
    heading, peers = peer_times(kiln, runs)
    return heading + beside_peers(runs, peers, baseline_name)


def gp_posterior(kiln: Kiln) -> str:
    runs = kiln.automatic("gp_posterior")
    heading, peers = peer_times(kiln, runs)
    dots = {
        shape(run): {"Kiln": median(run), "library": baseline(run), **peer}
        for run, peer in zip(runs, peers, strict=True)
    }
    title = f"gp_posterior in f32 by B, N, M, D: microseconds on one {runs[0]['device_name']}"
    (ROOT / "docs/gp_posterior.svg").write_text(dot_chart(title, dots))
    return heading + beside_peers(runs, peers, "`library`")


def gp_posterior_f64(kiln: Kiln) -> str:
    return plain_section(kiln, "`library`", "gp_posterior", "--dtype", "f64")


def cholesky(kiln: Kiln) -> str:
    return plain_section(kiln, "`library`", "cholesky")


def softmax(kiln: Kiln) -> str:
    return plain_section(kiln, "`three_pass`", "softmax")


def matmul(kiln: Kiln) -> str:
    return plain_section(kiln, "cuBLAS", "matmul")


def linear(kiln: Kiln) -> str:
    runs = [run for run in kiln.bench("linear") if run["variant"] == "tensor"]
    heading, peers = peer_times(kiln, runs)
    return heading + beside_peers(runs, peers, "cuBLASLt")


def share_of_copy(run: Json, target: float | None) -> list[str]:
    share = run["timing"]["copy_us"] / median(run)
    if target:
        at_least(f"the share of copy speed of {label(run)}", share, target)
    return [microseconds(run["timing"]["copy_us"]), f"{share:.1%}"]


def pose_transform(kiln: Kiln) -> str:
    spec = HERE / "pose_beside_empty.yaml"
    large = [spec, "--variant", "fused", "--case", "long", "--case", "many"]
    runs = [run for run in kiln.bench("--case=small", *large) if run["variant"] == "fused"]
    heading, peers = peer_times(kiln, runs, compiled=True)
    for dtype in ("f16", "bf16", "f64"):
        runs += [run for run in kiln.bench(*large, "--dtype", dtype) if run["variant"] == "fused"]
    small = next(run for run in runs if run["case"] == "small")
    empty = small["timing"]["baseline_median_us"]
    at_most(f"the time of {label(small)}, in us,", median(small), empty + 2)
    rows = []
    for run, peer in zip(runs, peers + [dict.fromkeys(peers[0])] * (len(runs) - len(peers)), strict=True):
        target = {"long": 0.97, "many": 0.95}.get(run["case"]) if run["dtype"] == "f32" else 0.93
        cells = share_of_copy(run, target)
        rows.append([shape(run), run["dtype"], *map(microseconds, (median(run), *peer.values())), *cells])
    header = ["B, N", "dtype", "Kiln", *peers[0], "Copy", "Share of copy speed"]
    note = f"\nAn empty kernel, timed in turns with the first row, takes {empty:.1f} us.\n"
    return heading + table(header, rows) + note


def compile_times(kiln: Kiln) -> str:
    """From an empty cache, for each case in each dtype, and for the largest matrices that registers hold."""
    extremes = {"gp_posterior": [["-DN=256"], ["-DN=160"]], "cholesky": [["-DN=256"], ["-DN=160"]]}
    rows = []
    for problem in kiln("list", "--field", "core")["problems"]:
        name = problem["name"]
        if not (ROOT / "kernel_sources" / name).is_dir():
            continue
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
