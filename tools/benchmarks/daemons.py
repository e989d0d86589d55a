"""A service to measure, and the pose kernel that is sent to it."""

import contextlib
import http.client
import json
import subprocess
import time
from collections.abc import Iterator

from program import ROOT, Json, Kiln

POSE_SPEC = (ROOT / "examples/pose_transposed.yaml").read_text()
POSE_SOURCE = (ROOT / "examples/pose_transposed.cu").read_text().replace("r[j][i]", "r[i][j]")


def pose_job(source: str = POSE_SOURCE, **fields: object) -> Json:
    return {"spec": POSE_SPEC, "files": {"pose_transposed.cu": source}, **fields}


@contextlib.contextmanager
def running(*words: object) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        list(map(str, words)), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def first_line(process: subprocess.Popen[str]) -> str:
    assert process.stdout is not None
    return process.stdout.readline()


@contextlib.contextmanager
def serving(kiln: Kiln, *flags: object) -> Iterator[str]:
    """Gives the host and port."""
    with running(kiln.path, "serve", "--json", "--port", 0, *flags) as process:
        yield json.loads(first_line(process))["url"].removeprefix("http://")


class Client:
    def __init__(self, address: str) -> None:
        self.connection = http.client.HTTPConnection(address)
        self.answer: Json = {}

    def seconds(self, job: Json, status: str = "ok", operation: str = "run") -> float:
        body = json.dumps(job).encode()
        start = time.perf_counter()
        self.connection.request("POST", f"/v1/{operation}", body)
        reply = self.connection.getresponse().read()
        elapsed = time.perf_counter() - start
        self.answer = json.loads(reply)
        if self.answer["status"] != status:
            raise SystemExit(f"expected {status}, and got {self.answer}")
        return elapsed
