"""The bundled problems' code is PyTorch's own C++, and may be pasted into a program that uses it."""

from pathlib import Path

import yaml
from libtorch import Body, build


def test_bundled_code_builds_against_pytorch(tmp_path):
    bodies = []
    for path in Path(__file__).parents[2].glob("specs/*/*.yaml"):
        spec = yaml.safe_load(path.read_text())
        names = [list(spec.get(key, {})) for key in ("inputs", "dims", "scalars")]
        bodies += [
            Body(spec[plan]["torch"] + " return {};", *names) for plan in ("prepare", "reference") if plan in spec
        ]
    assert len(bodies) > 90
    build(bodies, None)
