"""The routes, held to the service's own OpenAPI document by schemathesis."""

import json
import os
import subprocess
import sys
from pathlib import Path

TOKEN = "0123456789abcdef"


def test_the_routes_pass_every_check(tmp_path):
    serve = [os.environ["KILN"], "serve", "--json", "--port", "0", "--allow-host", "--device", "host"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, env=os.environ | {"KILN_TOKEN": TOKEN}) as service:
        try:
            url = json.loads(service.stdout.readline())["url"]
            options = ["--checks", "all", "--seed", "1", "--max-examples", "20", "--request-timeout", "120"]
            command = [Path(sys.executable).with_name("schemathesis"), "run", f"{url}/v1/openapi.json", *options]
            subprocess.run([*command, "--header", f"Authorization: Bearer {TOKEN}"], cwd=tmp_path, check=True)
        finally:
            service.terminate()
    assert service.returncode == 0
