"""A training script around noisy.py's learner. Its argument is JSON, with Peer's settings and what is to go wrong."""

import json
import sys
from types import SimpleNamespace

import noisy
import torch
from safetensors.torch import save_file

import starling

settings = json.loads(sys.argv[1])
torch.manual_seed(settings.pop("seed", 1))
learner = noisy.Learner(SimpleNamespace(id=None, device="cpu"))
leave_in = settings.pop("break", None)
fail_in = settings.pop("raise", None)
wait_in = settings.pop("wait", None)
final = settings.pop("final")

parts = {"optimizer": learner.optimizer, "scheduler": learner.scheduler, "state": learner, "evaluate": learner.evaluate}
with starling.Peer(learner.model, **parts, **settings) as peer:
    learner.id = peer.id
    for t in peer.rounds():
        peer.log(**learner.train(t), step=1)
        peer.log(step=2)
        if t == wait_in:
            print("waiting")
            input()
        if t == fail_in:
            raise ValueError("the disk is on fire")
        if t == leave_in:
            break
save_file(learner.model.state_dict(), final)
print(learner.scheduler.last_epoch, "steps")
