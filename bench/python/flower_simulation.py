"""Flower's simulation of FedAvg on the timed learner. reference.py runs this, with Flower's and Ray's reports off.

usage: flower_simulation.py FOLDER CLIENTS ROUNDS ACTORS
It reads the shards in FOLDER, and writes result.json there.
"""

import json
import sys
import time
from pathlib import Path

import flower_client
import torch
from flwr.app import ArrayRecord, ConfigRecord, Context
from flwr.serverapp import Grid, ServerApp
from flwr.serverapp.strategy import FedAvg
from flwr.simulation import run_simulation
from timed import EXAMPLE


def simulate(folder: Path, clients: int, rounds: int, actors: int) -> None:
    def serve(grid: Grid, context: Context) -> None:
        config = ConfigRecord({"folder": str(folder)})
        torch.manual_seed(1)
        initial = ArrayRecord(EXAMPLE["MLP"](28 * 28, 10).state_dict())
        training = FedAvg(fraction_evaluate=0.0, min_train_nodes=clients, min_available_nodes=clients)
        scoring = FedAvg(fraction_train=0.0, min_evaluate_nodes=clients, min_available_nodes=clients)

        # These rounds are thrown away. They take the start-up: the actors' imports, and the building of learners.
        training.start(grid, initial, num_rounds=3, train_config=config)

        # As in Starling's run, the time includes one evaluation by every client.
        start = time.perf_counter()
        trained = training.start(grid, initial, num_rounds=rounds, train_config=config)
        scored = scoring.start(grid, trained.arrays, num_rounds=1, evaluate_config=config)
        seconds = time.perf_counter() - start

        # Flower gives the clients' weighted means, and their shards are all of one size.
        means = trained.train_metrics_clientapp.values()
        if len(means) != rounds:  # Flower goes on when its clients fail.
            raise RuntimeError(f"only {len(means)} of {rounds} rounds were trained")
        result = {
            "seconds": seconds,
            "elapsed": clients * sum(mean["elapsed"] for mean in means),
            "on_core": clients * sum(mean["on_core"] for mean in means),
            "accuracy": scored.evaluate_metrics_clientapp[1]["accuracy"],
        }
        (folder / "result.json").write_text(json.dumps(result))

    server = ServerApp()
    server.main()(serve)
    backend = {
        "client_resources": {"num_cpus": 1, "num_gpus": 0.0},
        "init_args": {"num_cpus": actors, "include_dashboard": False},
    }
    run_simulation(server, flower_client.app, clients, backend_config=backend)


if __name__ == "__main__":
    simulate(Path(sys.argv[1]), *map(int, sys.argv[2:]))
