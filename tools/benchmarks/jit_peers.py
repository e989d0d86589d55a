"""CuPy and PyTorch's load_inline on the one-line kernel of latency.cpp. Run as a script, it is one new process."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

Figures = dict[str, float]
KERNEL = "__global__ void k(float* x, int n) {{ if (threadIdx.x < n) x[threadIdx.x] += {}; }}"
SOURCE_COUNT = 21


def elapsed(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - start) * 1e6


def time_process(*words: object, runs: int = 5) -> float:
    def run() -> None:
        subprocess.run(list(map(str, words)), check=True, stdout=subprocess.DEVNULL)

    return statistics.median(elapsed(run) for _ in range(runs))


def time_launch(launch: Callable[[], object], wait: Callable[[], object]) -> float:
    def batch() -> None:
        for _ in range(100):
            launch()

    samples = []
    for _ in range(201):
        samples.append(elapsed(batch) / 100)
        wait()
    return statistics.median(samples)


def load_cupy(number: int) -> Any:  # noqa: ANN401
    import cupy

    kernel = cupy.RawKernel('extern "C" ' + KERNEL.format(number), "k")
    kernel.compile()
    return kernel


def load_pytorch(number: int) -> Any:  # noqa: ANN401
    from torch.utils.cpp_extension import load_inline

    host = "void run(torch::Tensor x, int n)"
    source = f"{KERNEL.format(number)}\n{host} {{ k<<<1, 32>>>(x.data_ptr<float>(), n); }}"
    return load_inline(f"kernel{number}", host + ";", source, functions=["run"])


def time_cupy() -> Figures:
    """CUPY_CACHE_DIR must be empty."""
    import cupy

    x, n = cupy.zeros(32, cupy.float32), cupy.int32(32)
    time_process(sys.executable, __file__, "cupy", SOURCE_COUNT, runs=1)
    kernel = load_cupy(0)
    return {
        "disk": statistics.median(elapsed(load_cupy, i) for i in range(1, SOURCE_COUNT)),
        "compile": statistics.median(elapsed(load_cupy, time.time_ns() % 10**9) for _ in range(SOURCE_COUNT)),
        "launch": time_launch(lambda: kernel((1,), (32,), (x, n)), cupy.cuda.Device().synchronize),
        "process": time_process(sys.executable, __file__, "cupy", 1, runs=3),
    }


def time_pytorch() -> Figures:
    """TORCH_EXTENSIONS_DIR must be empty. Each load is timed once, since a compile takes half a minute."""
    import torch

    def in_new_process() -> float:
        return float(subprocess.run([sys.executable, __file__, "pytorch"], check=True, stdout=subprocess.PIPE).stdout)

    figures = {"compile": in_new_process(), "disk": in_new_process(), "process": elapsed(in_new_process)}
    x, module = torch.zeros(32, device="cuda"), load_pytorch(0)
    return {**figures, "launch": time_launch(lambda: module.run(x, 32), torch.cuda.synchronize)}


def main() -> None:
    if sys.argv[1] == "cupy":
        import cupy

        x = cupy.empty(32, cupy.float32)
        for number in range(int(sys.argv[2])):
            load_cupy(number)((1,), (32,), (x, cupy.int32(32)))
        cupy.cuda.Device().synchronize()
    else:
        import torch.utils.cpp_extension

        x = torch.empty(32, device="cuda")
        start = time.perf_counter()
        module = load_pytorch(0)
        print((time.perf_counter() - start) * 1e6)
        module.run(x, 32)
        torch.cuda.synchronize()


if __name__ == "__main__":
    main()
