"""Runs the command on Python learners, and reads what it leaves."""

import atexit
import contextlib
import http.client
import json
import os
import socket
import subprocess
import textwrap
import time
from pathlib import Path

import psutil
from safetensors.torch import load_file

TASKS = Path(__file__).parent / "tasks"

# A learner whose methods a test replaces, by adding code after it.
BASE = """
import os, sys, torch
from torch import nn

class Learner:
    def __init__(self, node):
        self.node = node
        self.model = nn.Linear(3, 2)

    def train(self, round):
        return {"loss": 1.0}

    def evaluate(self):
        return {}

make = Learner
"""


def write_task(folder, code=""):
    path = folder / "task.py"
    path.write_text(BASE + textwrap.dedent(code))
    return f"python.learner={path}:make"


def task(name):
    return f"python.learner={TASKS / name}.py:make"


def command(verb, *sets, out=None, flags=()):
    settings = ["nodes=2", "rounds=2", "python.workers=1", *sets]
    folder = ["--out", str(out)] if out else []
    return ["starling", verb, os.devnull, *(f"--set={setting}" for setting in settings), *folder, *flags]


def starling(verb, *sets, out=None, flags=(), status=0, **options):
    done = subprocess.run(command(verb, *sets, out=out, flags=flags), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done


def run(out, *sets, **options):
    starling("run", *sets, out=out, **options)
    return summary(out)


def start(arguments, **options):
    process = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    atexit.register(process.kill)  # in case its test fails
    return process


def read_until(process, start):
    """Returns the next line of a process's output that starts so."""
    seen = []
    for line in process.stdout:
        if line.startswith(start):
            return line
        seen.append(line)
    raise AssertionError(f"no line starts with {start!r}:\n{''.join(seen)}")


def finish(process, status=0):
    output = process.stdout.read()
    process.stdout.close()
    assert process.wait() == status, output
    return output


def summary(out):
    return json.loads((out / "summary.json").read_text())


def hashes(result):
    return [
        node["model_sha256"] for node in [*result["nodes"], result.get("coordinator", {})] if "model_sha256" in node
    ]


def log(out, node):
    return [json.loads(line) for line in (out / "nodes" / str(node) / "metrics.jsonl").read_text().splitlines()]


def weights(out, node, name="model"):
    return load_file(out / "nodes" / str(node) / f"{name}.safetensors")


def cluster(folder, machines, ports_each=4):
    """Returns the keys of a cluster on loopback. Its ports lie below those that the system hands out."""
    secret = folder / "secret"
    secret.write_text("s" * 40)
    first = free_ports(machines * ports_each)
    addresses = [f"127.0.0.1:{first + machine * ports_each}" for machine in range(machines)]
    return [f"cluster.machines={json.dumps(addresses)}", f"cluster.secret_file={secret}"]


def roster(folder, **nodes):
    """Returns a function that gives the [cluster] keys at each site. Only the site named hub has an address."""
    sites = []
    for name, count in nodes.items():
        keygen = ["starling", "keygen", "--site", folder / f"{name}.key"]
        public = subprocess.run(keygen, capture_output=True, text=True, check=True).stdout.strip()
        address = f"127.0.0.1:{free_ports(1)}" if name == "hub" else ""
        sites.append({"name": name, "id": public, "address": address, "nodes": count})
    return lambda site: {"cluster.sites": sites, "cluster.key_file": str(folder / f"{site}.key")}


def free_ports(count):
    first = 20000 + os.getpid() * 40 % 10000
    while not _are_free(range(first, first + count)):
        first += 40
    return first


def _are_free(ports):
    try:
        for port in ports:
            socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def health(address):
    with contextlib.closing(http.client.HTTPConnection(address)) as connection:
        connection.request("GET", "/healthz")
        return json.load(connection.getresponse())


def descendants(process):
    return psutil.Process(process.pid).children(recursive=True)


def await_exit(processes):
    """Waits for processes that are not our children. In a container, nobody may collect those that have exited."""
    deadline = time.monotonic() + 60
    while alive := psutil.wait_procs(processes, timeout=0.1)[1]:
        processes = [process for process in alive if not _is_zombie(process)]
        assert time.monotonic() < deadline, f"these are still there: {processes}"


def _is_zombie(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
