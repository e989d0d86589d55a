"""An agent's loop, through the official MCP SDK's client."""

import asyncio
import os
import re

import pytest
from mcp import Client
from mcp.client.stdio import StdioServerParameters

RIGHT_BODY = """
  const long long b = element / (3 * N);
  const int i = element % 3;
  const T* q = quat + 4 * b;
  const T* p = points + (element - i);
  const double w = q[0], x = q[1], y = q[2], z = q[3], s = 2 / (w * w + x * x + y * y + z * z);
  const double r[3][3] = {{1 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y)},
                          {s * (x * y + w * z), 1 - s * (x * x + z * z), s * (y * z - w * x)},
                          {s * (x * z - w * y), s * (y * z + w * x), 1 - s * (x * x + y * y)}};
  double sum = trans[3 * b + i];
  for (int j = 0; j < 3; ++j) sum += r[i][j] * p[j];
  out[element] = sum;
"""


def connect(mode="auto"):
    arguments = ["mcp", "--allow-host", "--device", "host"]
    return Client(StdioServerParameters(command=os.environ["KILN"], args=arguments, env=dict(os.environ)), mode=mode)


async def loop():
    async with connect() as client:

        async def call(tool, is_error=False, **values):
            result = await client.call_tool(tool, values)
            assert result.is_error == is_error, result
            return result.content[0].text

        assert {tool.name for tool in (await client.list_tools()).tools} == {
            "get_gpu_specs",
            "list_problems",
            "describe_problem",
            "compile_kernel",
            "run_correctness",
            "profile_kernel",
            "disassemble_kernel",
            "submit_kernel",
        }
        assert "sm_90" in await call("get_gpu_specs")
        assert "pose_transform" in await call("list_problems")
        problem = {"problem": "pose_transform"}
        source, spec, statement = re.findall(r"```\w+\n(.*?)```", await call("describe_problem", **problem), re.DOTALL)
        assert "reference:" in statement
        right = source.replace("  out[element] = 0;\n", RIGHT_BODY)

        text = await call("compile_kernel", True, source=right.replace("= sum;", "= smu;"), **problem)
        assert re.match(r'compile_error: candidate.cu:\d+: identifier "smu"', text), text
        assert len(text) < 1000

        text = await call("run_correctness", True, source=right.replace("r[i][j]", "r[j][i]"), **problem)
        assert text.startswith("wrong_result")
        assert "quat's first component negated" in text.splitlines()[0]
        assert len(text) < 1500

        assert (await call("run_correctness", source=right, **problem)).startswith("ok\n")
        assert "registers" in await call("profile_kernel", source=right, **problem)
        assert ".entry" in await call("disassemble_kernel", source=right, emit="ptx", **problem)
        assert "cannot alter" in await call("submit_kernel", True, source=right, spec=spec + "dims: {N: 1}", **problem)

        steps = []

        async def note_progress(progress, _total, _message):
            steps.append(progress)

        wider = spec.replace("{BLOCK: 256}", "{BLOCK: 512}")
        values = {"source": right, "spec": wider, **problem}
        result = await client.call_tool("submit_kernel", values, progress_callback=note_progress)
        assert not result.is_error, result
        record = result.structured_content
        assert record["trials"] == 24
        assert 0 < record["tolerance_used"] < 1
        assert record["launches"] == 1
        assert record["peak_memory_bytes"] > 8 * 512 * 3 * 4 * 2
        assert record["flags"] == ["untimed"]
        assert len(steps) > 1


def test_an_agent_describes_errs_mends_and_submits():
    asyncio.run(asyncio.wait_for(loop(), 300))


@pytest.mark.parametrize(("mode", "revision"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_a_client_gets_the_newest_revision_that_it_speaks(mode, revision):
    async def meet():
        async with connect(mode) as client:
            assert client.protocol_version == revision
            assert (await client.list_tools()).tools[0].annotations.read_only_hint
            assert "softmax" in (await client.call_tool("list_problems", {})).content[0].text

    asyncio.run(asyncio.wait_for(meet(), 300))
