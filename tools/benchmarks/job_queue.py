"""What the queue adds to a job, what a job costs its Redis server, and so how many GPUs one server can feed."""

import contextlib
import os
import socket
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from daemons import Client, first_line, pose_job, running, serving
from markdown import table
from program import Kiln

WORKERS = 8
CLIENTS = 32
JOBS = 9600


def cpu_seconds(pid: int) -> float:
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def flood(address: str) -> None:
    client = Client(address)
    for _ in range(JOBS // CLIENTS):
        client.seconds(pose_job(device="host", dims={"B": 1, "N": 1}))


def job_queue(kiln: Kiln) -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    queue = ["--queue", f"redis://127.0.0.1:{port}"]
    with contextlib.ExitStack() as stack:
        options = ["--bind", "127.0.0.1", "--port", port, "--appendonly", "yes", "--save", "", "--logfile", "log"]
        redis = stack.enter_context(
            running("redis-server", *options, "--dir", stack.enter_context(tempfile.TemporaryDirectory()))
        )
        first_line(stack.enter_context(running(kiln.path, "worker", *queue)))
        address = stack.enter_context(serving(kiln, *queue))
        clients = [Client(stack.enter_context(serving(kiln))), Client(address)]
        time.sleep(2)
        job = pose_job(time=False)
        pairs = [[client.seconds(job) for client in clients] for _ in range(201)]
        direct, queued = map(median, zip(*pairs, strict=True))
        device = clients[1].answer["device_name"]

        host = ["--device", "host", "--allow-host", "--host-workers", WORKERS]
        first_line(stack.enter_context(running(kiln.path, "worker", *queue, *host)))
        Client(address).seconds(pose_job(device="host"))
        before, start = cpu_seconds(redis.pid), time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(flood, [address] * CLIENTS))
        rate = JOBS / (time.perf_counter() - start)
        each_job = (cpu_seconds(redis.pid) - before) / JOBS

        before = cpu_seconds(redis.pid)
        time.sleep(4)
        each_worker = (cpu_seconds(redis.pid) - before) / 4 / (WORKERS + 1)

    def gpus(job_seconds: float) -> str:
        # A job's client polls about as much as its worker does.
        return f"{0.5 / (each_job / job_seconds + 2 * each_worker):.0f}"

    rows = [
        ["A verdict on an unchanged pose kernel, from a service's own worker", f"{1e3 * direct:.2f} ms"],
        ["The same through the queue", f"{1e3 * queued:.2f} ms"],
        ["So the queue's overhead", f"{1e3 * (queued - direct):.2f} ms"],
        [f"Throughput, with {CLIENTS} clients and {WORKERS} host workers on the smallest shape", f"{rate:.0f} jobs/s"],
        ["The server's CPU time for each of those jobs, *c*", f"{1e6 * each_job:.0f} us"],
        ["Its CPU time each second for a worker that waits, *w*", f"{1e6 * each_worker:.0f} us"],
        *(
            [f"So GPUs for one server, if a job takes {name}", gpus(seconds)]
            for name, seconds in [("10 ms", 0.01), ("100 ms", 0.1), ("1 s", 1)]
        ),
    ]
    return f"\n{device}, and {os.cpu_count()} cores.\n\n" + table(["", ""], rows)
