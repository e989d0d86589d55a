"""A source for load_inline, from text to verdict in a warm service."""

import secrets
import time
from statistics import median

from daemons import Client, serving
from markdown import table
from program import ROOT, Json, Kiln
from targets import at_most

ROUNDS = 11
SOURCE = (ROOT / "examples/launchers/pose_transform.cu").read_text()
SAME_PLAN = """
problem: pose_transform
variants:
  mine:
    steps:
      - kernel: transform<T>
        source: candidate.cu
        grid: ["ceil_div(N, 256)", B]
        block: [256]
        args: [points, quat, trans, out, N]
"""


def launcher_job(source: str, **fields: object) -> Json:
    return {"problem": "pose_transform", "source": source, **fields}


def with_new_kernel(source: str) -> str:
    return source.replace("i >= n", f"i >= n || n == -{secrets.randbelow(10**9)}")


def with_new_launcher(source: str) -> str:
    return source.replace("too many clouds", f"too many clouds ({secrets.token_hex(8)})")


def launchers(kiln: Kiln) -> str:
    with serving(kiln) as address:
        client = Client(address)
        client.seconds(launcher_job(SOURCE))
        time.sleep(2)
        rounds = [
            (
                client.seconds(launcher_job(with_new_launcher(with_new_kernel(SOURCE)))),
                client.seconds(launcher_job(with_new_kernel(SOURCE))),
                client.answer["kernels"][0]["compile_ms"] / 1e3,
                client.seconds(launcher_job(SOURCE)),
            )
            for _ in range(ROUNDS)
        ]
        new, edited, nvrtc, same = (1e3 * median(times) for times in zip(*rounds, strict=True))
        device_us = []
        for fields in ({}, {"spec": SAME_PLAN}):
            client.seconds(launcher_job(SOURCE, dims={"B": 64, "N": 65536}, sample_time=0.25, **fields))
            device_us.append(client.answer["timing"]["median_us"])

    at_most("a new launcher to its verdict, in ms,", new, 500)
    at_most("an edit inside a kernel to its verdict, in ms,", edited, nvrtc + 40)
    at_most("a launcher's device time, in us,", device_us[0], 1.02 * device_us[1])
    rows = [
        ["A new file to a verdict", f"{new:.1f} ms"],
        ["An edit inside the kernel to a verdict", f"{edited:.1f} ms"],
        ["Of that, NVRTC", f"{nvrtc:.1f} ms"],
        ["An unchanged file to a verdict", f"{same:.1f} ms"],
        ["Device time at B = 64, N = 65536, from the launcher", f"{device_us[0]:.2f} us"],
        ["The same plan in YAML", f"{device_us[1]:.2f} us"],
    ]
    return f"\n{client.answer['device_name']}.\n\n" + table(["", "Time"], rows)
