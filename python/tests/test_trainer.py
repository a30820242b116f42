"""PeerCallback. As a script, this file is one machine of a cluster."""

import json
import sys
from pathlib import Path

import psutil
import pytest
import runs
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from transformers import Trainer, TrainerCallback, TrainingArguments

import starling

ALONE = {"rounds": 6, "log": {"checkpoint_every": 1}}
SAMPLES = (22, 42)  # of each machine; neither is a whole number of batches


class Regression(nn.Module):
    def __init__(self, dropout):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(dropout), nn.Linear(8, 1))

    def forward(self, x, labels):
        return {"loss": nn.functional.mse_loss(self.layers(x).flatten(), labels)}


def make_trainer(folder, callbacks, samples=SAMPLES[0], dropout=0.3, **arguments):
    torch.manual_seed(0)
    model = Regression(dropout)
    data = [{"x": x, "labels": x.sum()} for x in torch.randn(samples, 3)]
    usual = {
        "per_device_train_batch_size": 4,
        "num_train_epochs": 4,
        "learning_rate": 0.05,
        "weight_decay": 0.1,
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": [],
        "disable_tqdm": True,
        "use_cpu": True,
    }
    args = TrainingArguments(str(folder / "trainer"), **(usual | arguments))
    return Trainer(model, args, train_dataset=data, eval_dataset=data, callbacks=callbacks)


def train(folder, config=ALONE, also=(), steps=None, **arguments):
    with starling.PeerCallback(config, out=folder / "run", steps=steps) as callback:
        trainer = make_trainer(folder, [callback, *also], **arguments)
        trainer.train()
    return trainer


class AtStep(TrainerCallback):
    def __init__(self, step, action):
        self.step = step
        self.action = action

    def on_step_end(self, args, state, control, **_):
        if state.global_step == self.step:
            self.action(control)


def crash(control):
    raise ZeroDivisionError("on purpose")


def stop(control):
    control.should_training_stop = True


def by_step(trainer, name):
    return {line["step"]: line[name] for line in trainer.state.log_history if name in line}


def assert_same_bits(model, other):
    torch.testing.assert_close(model.state_dict(), other.state_dict(), rtol=0, atol=0)


@pytest.fixture(autouse=True)
def leaves_no_process():
    before = set(psutil.Process().children(recursive=True))
    yield
    assert set(psutil.Process().children(recursive=True)) <= before


def test_a_site_of_a_roster_serves_metrics_while_it_trains(tmp_path):
    config = ALONE | runs.roster(tmp_path, north=1)("north")
    address = f"127.0.0.1:{runs.free_ports(1)}"
    health = []
    ask = AtStep(2, lambda _: health.append(runs.health(address)))
    with starling.PeerCallback(config, out=tmp_path / "run", metrics=address) as callback:
        make_trainer(tmp_path, [callback, ask]).train()
    assert [answer["state"] for answer in health] == ["running"]
    assert list(starling.load(callback.folder).nodes["site"]) == ["north"]


@pytest.mark.parametrize("rounds", [5, 40])  # Neither divides the 24 steps, and 40 is more.
def test_a_lone_node_trains_as_a_plain_trainer_does(tmp_path, rounds):
    plain = make_trainer(tmp_path, [], dropout=0)
    plain.train()
    trainer = train(tmp_path, {"rounds": rounds}, dropout=0)
    assert_same_bits(trainer.model, plain.model)
    result = runs.summary(tmp_path / "run")
    assert (result["status"], result["rounds"]) == ("complete", rounds)


def test_logs_and_evaluations_go_to_the_round_of_their_step(tmp_path):
    trainer = train(tmp_path, {"rounds": 4}, eval_strategy="epoch")  # A round is an epoch, of 6 steps.
    losses = by_step(trainer, "loss")
    lines = runs.log(tmp_path / "run", 0)
    assert len(lines) == 4
    for line in lines:
        last = 6 * line["round"]
        assert line["train_loss"] == pytest.approx(sum(losses[last - back] for back in range(6)) / 6)
        assert line["loss"] == pytest.approx(by_step(trainer, "eval_loss")[last])
        assert set(line["metrics"]) == {"grad_norm", "learning_rate"}


@pytest.mark.parametrize(("accumulation", "step", "first_again"), [(1, 11, 9), (2, 6, 5)])
def test_a_resume_has_the_bits_of_an_unbroken_run(tmp_path, accumulation, step, first_again):
    whole = train(tmp_path / "whole", gradient_accumulation_steps=accumulation)
    with pytest.raises(ZeroDivisionError):
        train(tmp_path, also=[AtStep(step, crash)], gradient_accumulation_steps=accumulation)
    assert runs.summary(tmp_path / "run")["status"] == "failed"

    resumed = train(tmp_path, gradient_accumulation_steps=accumulation)
    assert_same_bits(resumed.model, whole.model)
    for name in ("loss", "learning_rate"):
        expected = {step: value for step, value in by_step(whole, name).items() if step >= first_again}
        assert by_step(resumed, name) == pytest.approx(expected)


def test_a_stream_is_read_from_its_start_after_a_resume(tmp_path, capsys):
    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            return ({"x": x, "labels": x.sum()} for x in torch.randn(1000, 3))

    def train_on_stream(*also):
        with starling.PeerCallback(ALONE, out=tmp_path / "run") as callback:
            trainer = make_trainer(tmp_path, [callback, *also], max_steps=24)
            trainer.train_dataset = Stream()
            trainer.train()
        return trainer

    with pytest.raises(ZeroDivisionError):
        train_on_stream(AtStep(11, crash))
    assert list(by_step(train_on_stream(), "loss")) == list(range(9, 25))
    assert "read from its start" in capsys.readouterr().err


def test_an_early_stop_saves_the_run_and_a_resume_keeps_to_the_schedule(tmp_path):
    train(tmp_path, also=[AtStep(6, stop)])
    stopped = runs.summary(tmp_path / "run")
    assert stopped["status"] == "interrupted"

    resumed = train(tmp_path)
    steps = range(4 * stopped["rounds"] + 1, 25)
    assert 9 <= steps[0] < 24
    assert by_step(resumed, "learning_rate") == pytest.approx({step: 0.05 * (25 - step) / 24 for step in steps})
    assert runs.summary(tmp_path / "run")["status"] == "complete"


def test_running_a_finished_run_again_gives_its_model(tmp_path):
    first = train(tmp_path, lr_scheduler_type="constant")
    again = train(tmp_path, lr_scheduler_type="constant")
    assert_same_bits(again.model, first.model)
    assert again.state.global_step == 24


def test_steps_fixes_the_length_of_a_round(tmp_path):
    trainer = train(tmp_path, steps=3)
    losses = by_step(trainer, "loss")
    assert list(losses) == list(range(1, 19))
    assert runs.log(tmp_path / "run", 0)[1]["train_loss"] == pytest.approx((losses[4] + losses[5] + losses[6]) / 3)


def test_refusals(tmp_path):
    with pytest.raises(starling.Refused, match="steps must be"):
        starling.PeerCallback(ALONE, steps=0)
    with pytest.raises(starling.Refused, match="set max_steps=30"):
        make_trainer(tmp_path, [starling.PeerCallback(ALONE, out=tmp_path / "run", steps=5)]).train()

    make_trainer(tmp_path, [], save_strategy="epoch").train()
    trainer = make_trainer(tmp_path, [starling.PeerCallback(ALONE, out=tmp_path / "run")])
    with pytest.raises(starling.Refused, match="its own `out` folder"):
        trainer.train(str(tmp_path / "trainer" / "checkpoint-6"))


def test_training_again_after_an_exception_needs_no_with(tmp_path):
    callback = starling.PeerCallback(ALONE, out=tmp_path / "run")
    with pytest.raises(ZeroDivisionError):
        make_trainer(tmp_path, [callback, AtStep(11, crash)]).train()
    trainer = make_trainer(tmp_path, [callback])
    trainer.train()
    assert callback.folder == tmp_path / "run"
    assert min(by_step(trainer, "loss")) == 9
    assert runs.summary(tmp_path / "run")["status"] == "complete"


def be_machine(folder, machine):
    """Does each run in turn, since importing transformers takes longer than they do."""
    for name, config in json.loads((folder / "configs.json").read_text()).items():
        be_machine_of(folder / name, config, machine)


def be_machine_of(out, config, machine):
    def save(name):
        save_file(dict(trainer.model.named_parameters()), out / f"{name}-{machine}.safetensors")

    callback = starling.PeerCallback(config, out=out, machine=machine)
    last_step = (24, 44)[machine]
    trainer = make_trainer(out.parent, [callback, AtStep(last_step, lambda _: save("own"))], SAMPLES[machine])
    trainer.train()
    save("merged")


@pytest.fixture(scope="module")
def two_machines(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    machines, secret = (setting.partition("=")[2] for setting in runs.cluster(folder, 2))
    # With the timeout, one script does not wait for ever if the other has failed.
    cluster = {"machines": json.loads(machines), "secret_file": secret, "start_timeout": "90s"}
    gossip = {"rounds": 8, "cluster": cluster}
    fedavg = gossip | {"mode": "fedavg"}
    configs = {"gossip": gossip, "fedavg": fedavg, "sampled": fedavg | {"federated": {"sample_rate": 0.5}}}
    (folder / "configs.json").write_text(json.dumps(configs))
    scripts = [runs.start([sys.executable, __file__, str(folder), str(machine)]) for machine in range(2)]
    try:
        for script in scripts:
            runs.finish(script)
    finally:
        for script in scripts:
            script.kill()
    return folder


@pytest.mark.parametrize(("name", "share"), [("gossip", 0.5), ("fedavg", SAMPLES[0] / sum(SAMPLES))])
def test_machines_with_unequal_data_end_on_their_mean(two_machines, name, share):
    out = two_machines / name
    assert runs.summary(out)["status"] == "complete"
    first, second = (load_file(out / f"own-{machine}.safetensors") for machine in range(2))
    assert not torch.allclose(first["layers.0.weight"], second["layers.0.weight"], atol=1e-3)
    mean = {key: share * first[key] + (1 - share) * second[key] for key in first}
    for machine in range(2):
        torch.testing.assert_close(load_file(out / f"merged-{machine}.safetensors"), mean)


def test_a_client_that_sits_rounds_out_keeps_to_the_schedule_and_ends_on_the_global_model(two_machines):
    out = two_machines / "sampled"
    final = runs.weights(out, "coordinator")
    for machine in range(2):
        merged = load_file(out / f"merged-{machine}.safetensors")
        torch.testing.assert_close(merged, {key: final[key] for key in merged}, rtol=0, atol=0)

    # Machine 0 has 3 steps a round, whose mean rate is that of the middle one.
    rates = {line["round"]: line["metrics"]["learning_rate"] for line in runs.log(out, 0) if "metrics" in line}
    assert 0 < len(rates) < 8
    assert rates == pytest.approx({round: 0.05 * (26 - 3 * round) / 24 for round in rates})


if __name__ == "__main__":
    be_machine(Path(sys.argv[1]), int(sys.argv[2]))
