"""Runs the `kiln` program and reads its JSON."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]

Json = dict[str, Any]


@dataclass(frozen=True)
class Kiln:
    path: Path

    def attempt(self, *words: object, env: dict[str, str] | None = None) -> Json:
        command = [str(self.path), *map(str, words), "--json"]
        answer: Json = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False, env=env).stdout)
        return answer

    def __call__(self, *words: object, env: dict[str, str] | None = None) -> Json:
        answer = self.attempt(*words, env=env)
        if answer["status"] != "ok":
            raise SystemExit(f"kiln {' '.join(map(str, words))}: {answer['status']}: {answer['error']['message']}")
        return answer

    def bench(self, *words: object) -> list[Json]:
        """Every run, as a user who has tuned nothing gets it."""
        runs: list[Json] = self("bench", *words, "--no-tuning")["runs"]
        return runs

    def automatic(self, *words: object) -> list[Json]:
        return [run for run in self.bench(*words) if run.get("automatic")]


def median(run: Json) -> float:
    return float(run["timing"]["median_us"])


def shape(run: Json) -> str:
    return ", ".join(str(value) for value in run["dims"].values())


def baseline(run: Json) -> float:
    return float(run["timing"]["baseline_median_us"])


def label(run: Json) -> str:
    return f"{run['spec']} ({shape(run)}) in {run['dtype']}"
