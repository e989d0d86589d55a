"""From source to verdict in a warm service, beside bare NVRTC on the same source."""

import ctypes
import math
import secrets
import time
from pathlib import Path
from statistics import median

from daemons import POSE_SOURCE, Client, pose_job, serving
from markdown import table
from program import Kiln
from targets import at_most

ROUNDS = 21


def new_source() -> str:
    return POSE_SOURCE.replace("1e-8f", f"1.{secrets.randbelow(10**12)}e-8f")


def nvrtc_seconds(nvrtc: ctypes.CDLL, arch: str) -> float:
    # Bare NVRTC has neither of the source's headers, and needs neither.
    source = "".join(line for line in new_source().splitlines(True) if not line.startswith("#include"))
    program = ctypes.c_void_p()
    options = (ctypes.c_char_p * 3)(f"-arch={arch}".encode(), b"--no-cache", b"--minimal")
    start = time.perf_counter()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"pose.cu", 0, None, None)
    if nvrtc.nvrtcCompileProgram(program, len(options), options) != 0:
        raise SystemExit("bare NVRTC failed")
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    return time.perf_counter() - start


def recovery_seconds(client: Client, faults: int) -> float:
    """From the answer to the last of some faults in a row, to that of a good job."""
    time.sleep(1.5)
    for _ in range(faults):
        client.seconds(pose_job(POSE_SOURCE.replace("out[point", "out[-(1LL << 40) + point")), "runtime_error")
    return client.seconds(pose_job())


def service(kiln: Kiln) -> str:
    library = kiln("doctor")["checks"]["nvrtc"]["detail"]
    ctypes.CDLL(str(max(Path(library).parent.glob("libnvrtc-builtins.so*"))))
    nvrtc = ctypes.CDLL(library)
    with serving(kiln) as address:
        client = Client(address)
        client.seconds(pose_job())
        arch, device = client.answer["arch"], client.answer["device_name"]
        time.sleep(2)
        rounds = [
            (
                nvrtc_seconds(nvrtc, arch),
                client.seconds(pose_job(new_source())),
                client.seconds(pose_job()),
                client.answer["timing"]["median_us"] / 1e3,
                client.seconds(pose_job(sample_time=0.25)),
                client.answer["timing"]["median_us"] / 1e3,
                client.seconds(pose_job(), operation="check"),
            )
            for _ in range(ROUNDS)
        ]
        bare, new, same, brief_us, full, full_us, checked = (1e3 * median(times) for times in zip(*rounds, strict=True))
        once, twice = (1e3 * max(recovery_seconds(client, faults) for _ in range(3)) for faults in (1, 3))

    def row(label: str, ms: float, target: float = math.inf) -> list[str]:
        at_most(f"'{label}', in ms,", ms, target)
        return [label, f"{ms:.1f}"]

    rows = [
        row("Bare NVRTC", bare),
        row("New source to verdict", new, bare + 30),
        row("Unchanged source to verdict", same, 20),
        row("The same with the command line's `sample_time`", full),
        row("Unchanged source, a check of 24 trials", checked),
        row("A device fault to the next verdict", once, 1000),
        row("The same after three faults in a row", twice, 1000),
    ]
    timings = f"The kernel was timed at {brief_us:.2f} us with the brief timing, and at {full_us:.2f} us with the full."
    return f"\n{device}. {timings}\n\n" + table(["", "ms"], rows)
