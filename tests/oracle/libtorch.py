"""Builds the bodies of `torch:` steps against real PyTorch, and runs Kiln on the same inputs."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils import cpp_extension

PRELUDE = """
#include <torch/library.h>
#include <torch/types.h>

struct Results {
  std::vector<at::Tensor> all;
  Results() = default;
  Results(at::Tensor one) : all{one} {}
  Results(std::initializer_list<at::Tensor> several) : all(several) {}
};
"""


@dataclass
class Body:
    code: str
    tensors: list[str]
    dims: list[str]
    scalars: list[str]


def build(bodies: list[Body], library: Path | None) -> Any:  # noqa: ANN401
    """Gives a function of a body's index, its tensors, its dims and its scalars. With no library, only checks."""
    cases = ""
    for number, body in enumerate(bodies):
        kinds = {"tensors": body.tensors, "dims": body.dims, "scalars": body.scalars}
        names = "".join(f"auto {name} = {kind}_[{i}];" for kind in kinds for i, name in enumerate(kinds[kind]))
        cases += f"if (number_ == {number}) return [&]() -> Results {{ {names} {{\n{body.code}\n}} }}().all;\n"
    source = f"""{PRELUDE}
        static std::vector<at::Tensor> run(int64_t number_, std::vector<at::Tensor> tensors_,
                                           std::vector<int64_t> dims_, std::vector<double> scalars_) {{
          {cases} return {{}};
        }}
        TORCH_LIBRARY(oracle, library) {{ library.def("run", run); }}"""
    flags = [f"-I{path}" for path in cpp_extension.include_paths()]
    flags += [f"-L{path}" for path in cpp_extension.library_paths()]
    flags += ["-shared", "-fPIC", "-o", str(library), "-ltorch_cpu", "-lc10"] if library else ["-fsyntax-only"]
    subprocess.run(["g++", "-std=c++20", "-w", "-xc++", "-", *flags], input=source, text=True, check=True)
    if library is None:
        return None
    torch.ops.load_library(str(library))
    return torch.ops.oracle.run


def kiln(*words: object) -> dict[str, Any]:
    command = [os.environ["KILN"], *map(str, words), "--json"]
    answer: dict[str, Any] = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    return answer


def outputs_of(spec: Path, inputs: dict[str, Any], *flags: str) -> dict[str, Any]:
    """Runs a spec's only variant."""
    folder = spec.parent
    np.savez(folder / "inputs.npz", **{name: tensor.numpy() for name, tensor in inputs.items()})
    answer = kiln(
        "run", spec, "--input", folder / "inputs.npz", "--output-dir", folder, "--no-time", "--no-check", *flags
    )
    assert answer["status"] == "ok", answer["error"]
    return {path.stem: torch.from_numpy(np.load(path)) for path in folder.glob("*.npy")}
