"""Holds each tensor operation to real PyTorch: values, shapes and dtypes, on seeded random shapes.

KILN_ORACLE_SEEDS says how many shapes to try, and KILN_ORACLE_DEVICE where.
"""

import json
import os
import random
from pathlib import Path
from typing import Any

import pytest
import torch
from libtorch import Body, build, outputs_of

DIMS = ["A", "B", "C"]
SEEDS = range(int(os.environ.get("KILN_ORACLE_SEEDS", "2")))


def draw(seed: int) -> tuple[list[int], dict[str, Any]]:
    """Even seeds are in float64, and odd ones in float32."""
    sizes = random.Random(seed)
    torch.manual_seed(seed)
    shape = [sizes.randint(2, 4), sizes.randint(2, 7), sizes.randint(3, 40 if seed % 4 == 1 else 9)]
    x, y = torch.randn(shape), torch.randn(shape)
    special = torch.tensor([torch.nan, torch.inf, -torch.inf, 0])[torch.randint(4, shape)]
    floats = {
        "x": x,
        "y": y,
        "p": torch.rand(shape) + 0.5,
        "odd": torch.where(torch.rand(shape) < 0.2, special, torch.randn(shape)),
        "v": torch.randn(shape[2]),
        "s": torch.randn(()),
        "gram": x.mT @ x + torch.eye(shape[2]) * shape[2],
        "image": torch.randn(2, 4, sizes.randint(5, 9), sizes.randint(5, 9)),
        "filter": torch.randn(6, 2, 3, 2),
        "bias": torch.randn(6),
        "line": torch.randn(sizes.randint(17000, 21000)),
    }
    others = {
        "k": torch.randint(-4, 5, shape, dtype=torch.int32),
        "i": torch.randint(shape[2], shape),
        "order": torch.rand(shape).argsort(),
        "m": torch.rand(shape) < 0.5,
    }
    return shape, {
        name: each.to(torch.float32 if seed % 2 else torch.float64) for name, each in floats.items()
    } | others


def read_groups() -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for line in Path(__file__).with_name("operations.txt").read_text().splitlines():
        if line.startswith("["):
            lines = groups[line.strip("[]")] = []
        elif line and not line.startswith("#"):
            lines.append(line if line.endswith(";") else f"return {line};")
    return groups


def code_of(lines: list[str]) -> str:
    """Gives each line's result as float64, and then all their dtypes."""
    results = "".join(f"torch::Tensor r{n} = [&] {{ {line} }}();\n" for n, line in enumerate(lines))
    values = "".join(f"r{n}.to(torch::kDouble), " for n in range(len(lines)))
    dtypes = ", ".join(f"int64_t(r{n}.scalar_type())" for n in range(len(lines)))
    return f"using namespace torch::indexing;\n{results}return {{{values}torch::tensor({{{dtypes}}}, i.options())}};"


GROUPS = read_groups()


@pytest.fixture(scope="module")
def pytorch(tmp_path_factory):
    bodies = [Body(code_of(lines), list(draw(0)[1]), DIMS, []) for lines in GROUPS.values()]
    return build(bodies, tmp_path_factory.mktemp("oracle") / "operations.so")


def declared(tensors: dict[str, Any]) -> dict[str, Any]:
    return {name: {"shape": list(each.shape), "dtype": str(each.dtype)} for name, each in tensors.items()}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("group", GROUPS)
def test_operations(pytorch, group, seed, tmp_path):
    shape, inputs = draw(seed)
    results = pytorch(list(GROUPS).index(group), list(inputs.values()), shape, [])
    expected = {f"out{n}": each for n, each in enumerate(results)}
    # Odd seeds name a source, which turns fusion off as it is for a launcher.
    step = {"torch": code_of(GROUPS[group])} | ({"code": "// no kernels"} if seed % 2 else {})
    spec = {
        "dims": dict(zip(DIMS, shape, strict=True)),
        "inputs": declared(inputs),
        "outputs": declared(expected),
        "variants": {"only": {"steps": [step]}},
    }
    (tmp_path / "spec.yaml").write_text(json.dumps(spec))
    got = outputs_of(tmp_path / "spec.yaml", inputs, "--device", os.environ.get("KILN_ORACLE_DEVICE", "host"))

    *names, dtypes = expected
    faults = []
    for n, (line, name) in enumerate(zip(GROUPS[group], names, strict=True)):
        is_double = expected[dtypes][n] == 7
        rtol = 1e-11 if is_double else 2e-5
        scale = expected[name].nan_to_num(0, 0, 0).square().mean().sqrt().item()
        if got[dtypes][n] != expected[dtypes][n]:
            faults.append(f"{line}\n  has the ScalarType {got[dtypes][n]}, not {expected[dtypes][n]}")
        elif not torch.allclose(got[name], expected[name], rtol, rtol * scale, equal_nan=True):
            faults.append(f"{line}\n  is off by {(got[name] - expected[name]).nan_to_num().abs().max()}")
    assert not faults, "\n".join(faults)
