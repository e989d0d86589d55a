"""The bundled problems in PyTorch, timed by Kiln's method."""

import importlib.util
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from program import Json, Kiln

Tensors = dict[str, torch.Tensor]
DTYPES = {
    "f32": torch.float32,
    "f64": torch.float64,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f8_e4m3": torch.float8_e4m3fn,
}


def gp_posterior(x: Tensors, noise: float, lengthscale: float, variance: float, min_variance: float) -> Tensors:
    def rbf(p: torch.Tensor, q: torch.Tensor) -> torch.Tensor:
        return variance * torch.exp(torch.cdist(p, q).square() / (-2 * lengthscale**2))

    train = x["x_train"]
    identity = torch.eye(train.shape[1], device=train.device, dtype=train.dtype)
    factor = torch.linalg.cholesky_ex(rbf(train, train) + noise * identity).L
    sides = torch.cat([rbf(train, x["x_test"]), x["y_train"]], dim=2)
    solved = torch.linalg.solve_triangular(factor, sides, upper=False)
    u, w = solved[:, :, :-1], solved[:, :, -1:]
    return {"mean": (u * w).sum(1)[:, :, None], "var": (variance - u.square().sum(1)).clamp_min(min_variance)}


def pose_transform(x: Tensors) -> Tensors:
    w, i, j, k = torch.nn.functional.normalize(x["quat"], eps=1e-8).unbind(1)
    entries = [
        *(1 - 2 * (j * j + k * k), 2 * (i * j - w * k), 2 * (i * k + w * j)),
        *(2 * (i * j + w * k), 1 - 2 * (i * i + k * k), 2 * (j * k - w * i)),
        *(2 * (i * k - w * j), 2 * (j * k + w * i), 1 - 2 * (i * i + j * j)),
    ]
    # As products and a sum, which compile to one pass, where a matrix product would go to cuBLAS.
    rotation = torch.stack(entries, dim=1).view(-1, 1, 3, 3)
    return {"out": (rotation * x["points"][:, :, None]).sum(-1) + x["trans"][:, None]}


def cholesky(x: Tensors) -> Tensors:
    return {"l": torch.linalg.cholesky_ex(x["a"]).L}


def softmax(x: Tensors) -> Tensors:
    return {"y": torch.softmax(x["x"], dim=1)}


def matmul(x: Tensors) -> Tensors:
    return {"c": x["a"] @ x["b"]}


def linear(x: Tensors) -> Tensors:
    if x["x"].dtype != torch.float8_e4m3fn:
        return {"y": torch.nn.functional.linear(x["x"], x["w"])}
    return {"y": torch._scaled_mm(x["x"], x["w"].T, x["one"], x["one"], out_dtype=torch.bfloat16)}


# For each problem, its function and the axes of its inputs.
PROBLEMS: dict[str, tuple[Callable[..., Tensors], dict[str, str]]] = {
    "gp_posterior": (gp_posterior, {"x_train": "BND", "y_train": "BN1", "x_test": "BMD"}),
    "pose_transform": (pose_transform, {"points": "BN3", "quat": "B4", "trans": "B3"}),
    "cholesky": (cholesky, {"a": "BNN"}),
    "softmax": (softmax, {"x": "MN"}),
    "matmul": (matmul, {"a": "MK", "b": "KN"}),
    "linear": (linear, {"x": "MK", "w": "NK"}),
}


def make_inputs(run: Json) -> Tensors:
    inputs = {
        name: torch.randn([run["dims"].get(axis) or int(axis) for axis in axes], device="cuda")
        for name, axes in PROBLEMS[run["spec"]][1].items()
    }
    if run["spec"] == "cholesky":
        order = run["dims"]["N"]
        inputs["a"] = inputs["a"] @ inputs["a"].mT / order + 0.1 * torch.eye(order, device="cuda")
    scales = {"one": torch.ones((), device="cuda")} if run["dtype"] == "f8_e4m3" else {}
    return {name: tensor.to(DTYPES[run["dtype"]]) for name, tensor in inputs.items()} | scales


def check_same_problem(kiln: Kiln, problem: str) -> None:
    """Has Kiln judge its own result against PyTorch's, so that the two are known to compute the same thing."""
    run = kiln("compile", problem)
    inputs = {name: tensor.double() for name, tensor in make_inputs(run).items()}
    outputs = PROBLEMS[problem][0](inputs, **run["scalars"])
    with tempfile.TemporaryDirectory() as folder:
        flags = []
        for flag, tensors in (("--input", inputs), ("--expect", outputs)):
            for name, tensor in tensors.items():
                np.save(f"{folder}/{name}.npy", tensor.cpu().numpy())
                flags += [flag, f"{name}={folder}/{name}.npy"]
        kiln("run", problem, "--no-time", *flags)


def time_launches(launch: Callable[[], object]) -> float:
    flush = torch.empty(2 * torch.cuda.get_device_properties().L2_cache_size, dtype=torch.uint8, device="cuda")
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def sample() -> float:
        # About 2 ms, in which the host queues the work, so that its cost of launching stays out of the time.
        torch.cuda._sleep(4_000_000)
        flush.zero_()
        start.record()
        launch()
        stop.record()
        stop.synchronize()
        return float(start.elapsed_time(stop)) * 1e3

    for _ in range(3):
        sample()
    deadline = time.monotonic() + 0.25
    samples: list[float] = []
    while len(samples) < 5 or (len(samples) < 201 and time.monotonic() < deadline):
        samples.append(sample())
    return statistics.median(samples)


def time_compiled(function: Callable[..., Tensors], inputs: Tensors) -> float:
    torch.compiler.reset()
    compiled = torch.compile(function, dynamic=False)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(2):
            compiled(inputs)
    with torch.cuda.graph(graph, stream=stream):
        compiled(inputs)
    return time_launches(graph.replay)


def time_peers(run: Json, compiled: bool) -> dict[str, float | None]:
    """On the problem, shape and dtype of one of Kiln's runs. A time is unset if that peer could not do it."""
    torch.set_float32_matmul_precision("highest")
    function = partial(PROBLEMS[run["spec"]][0], **run["scalars"])
    inputs = make_inputs(run)
    times: dict[str, float | None] = {"PyTorch eager": time_launches(lambda: function(inputs))}
    if compiled:
        try:
            times["PyTorch compiled"] = time_compiled(function, inputs)
        except RuntimeError as error:
            print(f"{run['spec']} {run['dims']} could not be compiled into a graph: {error}", file=sys.stderr)
            times["PyTorch compiled"] = None
    if run["spec"] == "gp_posterior" and importlib.util.find_spec("gpytorch"):
        from gpytorch_peer import exact_posterior

        posterior = exact_posterior(inputs, **run["scalars"])
        torch.testing.assert_close(posterior(), function(inputs), atol=0.05, rtol=0)
        times["GPyTorch"] = time_launches(posterior)
    torch.cuda.empty_cache()
    return times


def version() -> str:
    return str(torch.__version__).split("+")[0]
