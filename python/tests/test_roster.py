"""Python learners and scripts at the sites of a roster. Only hub has an address, so the rest meet through it."""

import json
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from runs import TASKS, finish, free_ports, hashes, health, roster, start, weights, write_task

import starling
from starling._config import config_arguments

# A site trains towards a number of its own, so a model shows whose it has met.
BY_SITE = """
class make(Learner):
    def train(self, round):
        self.model.bias.data += {"north": 1, "south": 10, "east": 100, None: 10 ** self.node.id}[self.node.site]
"""


def relay(config):
    return start(["starling", "run", *config_arguments(os.devnull, config)])


def run_sites(folder, config, keys, names, **options):
    """Runs each site into a folder of its own, and returns the results in order."""
    with ThreadPoolExecutor() as threads:
        return list(threads.map(lambda site: starling.run(config | keys(site), folder / site, **options), names))


def test_gossip_through_a_relay_has_the_bits_of_one_process_and_goes_on_under_another_roster(tmp_path):
    learner = write_task(tmp_path, BY_SITE).partition("=")[2]
    config = {"python.learner": learner, "python.workers": 1, "rounds": 2}
    keys = roster(tmp_path, hub=0, north=1, south=1)
    hub = relay(config | keys("hub"))
    north, south = run_sites(tmp_path, config, keys, ["north", "south"])
    assert "only relayed" in finish(hub)
    assert hashes(north.summary) == hashes(starling.run(config | {"nodes": 2}, tmp_path / "one").summary)
    assert north.nodes[["node", "site"]].values.tolist() == [[0, "north"], [1, "south"]]
    assert starling.load(south.folder).metrics[["node", "site"]].values.tolist() == [[1, "south"]] * 2
    before = weights(south.folder, 1)["bias"]

    # North leaves, so south becomes node 0. East is new, and takes south's model.
    keys = roster(tmp_path, hub=0, south=1, east=1)
    config["rounds"] = 3
    hub = relay(config | keys("hub"))
    south, east = run_sites(tmp_path, config, keys, ["south", "east"], resume=True)
    finish(hub)
    assert "site north was removed" in list(south.events.query("site == 'south' and event == 'roster'").detail)
    assert south.metrics[["node", "round"]].values.tolist() == [[0, 1], [0, 2], [0, 3]]
    assert (weights(south.folder, 0)["bias"] >= before + 9.99).all()
    assert list(east.nodes["site"]) == ["east"]


def test_scalefl_with_a_coordinator_that_has_no_nodes_and_no_port(tmp_path):
    config = {"python.learner": f"{TASKS}/nested.py:make", "python.workers": 1, "rounds": 2}
    config |= {"mode": "scalefl", "federated.widths": [0.5, 1]}
    keys = roster(tmp_path, centre=0, north=2, hub=0)
    hub = relay(config | keys("hub"))
    centre, _ = run_sites(tmp_path, config, keys, ["centre", "north"])
    finish(hub)
    assert hashes(centre.summary) == hashes(starling.run(config | {"nodes": 2}, tmp_path / "one").summary)
    assert set(zip(centre.metrics["node"], centre.metrics["site"], strict=True)) == {("coordinator", "centre")}


def test_scripts_share_a_global_model_through_a_relay(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(TASKS)
    import noisy

    config = {"mode": "fedavg", "rounds": 2}
    keys = roster(tmp_path, north=1, south=1, hub=0)
    hub = relay(config | keys("hub"))
    settings = {"config": config | keys("north"), "out": str(tmp_path / "north"), "final": str(tmp_path / "final")}
    north = start([sys.executable, TASKS / "script.py", json.dumps(settings)])
    torch.manual_seed(1)
    model = noisy.Learner(type("Node", (), {"id": 1, "device": "cpu"})).model
    address = f"127.0.0.1:{free_ports(9) + 8}"
    with starling.Peer(model, config | keys("south"), out=tmp_path / "south", metrics=address) as peer:
        assert (peer.id, peer.count, peer.site) == (1, 2, "south")
        assert [health(address)["state"] for _ in peer.rounds()] == ["running"] * 2
    finish(north)
    finish(hub)
    assert starling.load(tmp_path / "north").status == "complete"
    assert torch.equal(model[0].weight, weights(tmp_path / "north", "coordinator")["0.weight"])


def test_what_python_cannot_run_is_refused_by_name(tmp_path):
    keys = roster(tmp_path, hub=0, north=2)
    with pytest.raises(starling.Refused, match="site hub has nodes = 0 and only relays"):
        starling.run(keys("hub"))
    for site, message in [("hub", "site hub has nodes = 0"), ("north", "a Peer is one node, but site north has 2")]:
        peer = starling.Peer(torch.nn.Linear(1, 1), keys(site), out=tmp_path / site)
        with pytest.raises(starling.Refused, match=message), peer:
            pass
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(starling.Refused, match="is metrics="):
        starling.run(keys("north"), tmp_path / "north", metrics=f"127.0.0.1:{taken.getsockname()[1]}")
