"""FedProx, against plain PyTorch with the term in its loss, and the learning rate that the engine is told."""

import copy

import pytest
import runs
import torch
from test_trainer import make_trainer, train
from test_twins import assert_alike, assign, blend, mixed_learners, snapshot
from torch import nn
from torch.optim import optimizer as optimizers
from transformers import Trainer

import starling
from starling._errors import Error
from starling._steps import Steps
from starling._tensors import Tensors

MU = 2.0


def term(model, anchors):
    pairs = zip(model.parameters(), anchors, strict=True)
    return MU / 2 * sum((x - anchor).square().sum() for x, anchor in pairs if x.requires_grad)


def anchors_of(model):
    return [parameter.detach().clone() for parameter in model.parameters()]


@pytest.fixture(autouse=True)
def leaves_no_hook():
    yield
    assert not optimizers._global_optimizer_pre_hooks and not optimizers._global_optimizer_post_hooks


def test_fedprox_with_server_momentum_matches_a_simulation(tmp_path):
    keys = ["mode=fedavg", "nodes=3", "rounds=4", f"federated.proximal={MU}", "federated.momentum=0.5"]
    runs.run(tmp_path, runs.task("mixed"), *keys)
    learners = mixed_learners(3)
    server = mixed_learners(1)[0]
    trained = {name: parameter for name, parameter in server.model.named_parameters() if parameter.requires_grad}
    server_optimizer = torch.optim.SGD(trained.values(), 1, momentum=0.5)
    for round in range(4):
        for learner in learners:
            assign(learner, snapshot(server))
            learner.optimizer.state.clear()
            anchors = anchors_of(learner.model)
            for step in range(2):
                learner.optimizer.zero_grad()
                (learner.loss(learner.text.roll(round + step, 0)[:6]) + term(learner.model, anchors)).backward()
                learner.optimizer.step()
            learner.model.seen += 0.01 * learner.id
        mean = blend([snapshot(learner) for learner in learners], [samples / 39 for samples in (8, 13, 18)])
        for name, parameter in trained.items():
            parameter.grad = parameter.detach() - mean.pop(name)
        server_optimizer.step()
        assign(server, mean)  # the buffers
    assert_alike(runs.weights(tmp_path, "coordinator"), server.model.state_dict())


def test_a_trainer_matches_one_with_the_term_in_its_loss(tmp_path):
    arguments = {"dropout": 0, "max_grad_norm": 0, "optim": "sgd", "num_train_epochs": 2}

    class ProximalTrainer(Trainer):
        def compute_loss(self, model, inputs, **options):
            if self.state.global_step % 4 == 0:  # a round has 4 of the 12 steps
                self.anchors = anchors_of(model)
            return super().compute_loss(model, inputs, **options) + term(model, self.anchors)

    plain = make_trainer(tmp_path, [], **arguments)
    twin = ProximalTrainer(copy.deepcopy(plain.model), plain.args, train_dataset=plain.train_dataset)
    plain.train()
    twin.train()
    trainer = train(tmp_path, {"mode": "fedavg", "rounds": 3, "federated.proximal": MU}, **arguments)
    assert_alike(trainer.model.state_dict(), twin.model.state_dict())
    assert (twin.model.layers[3].weight - plain.model.layers[3].weight).abs().max() > 0.01


class Tables(nn.Module):
    """Only odd steps use `spare`."""

    def __init__(self, sparse):
        super().__init__()
        self.embed = nn.Embedding(5, 3, sparse=sparse)
        self.spare = nn.Parameter(torch.ones(3))

    def forward(self, step):
        rows = self.embed(torch.tensor([step % 5, 4]))
        return (rows * self.spare if step % 2 else rows).sub(1).square().sum()


class Clipping(torch.optim.SGD):
    """PyTorch calls the hooks for this step, and again for that of the base class."""

    def step(self):
        nn.utils.clip_grad_value_(self.param_groups[0]["params"], 1)
        super().step()


def plainly(optimizer, closure):
    closure()
    optimizer.step()


@pytest.mark.parametrize(
    ("make", "take_step", "sparse"),
    [
        (lambda p: torch.optim.AdamW(p, 0.1), plainly, False),
        (lambda p: torch.optim.SGD(p, 0.1), plainly, True),
        (lambda p: Clipping(p, 0.1), plainly, False),
        (lambda p: torch.optim.SGD(p, 0.1), lambda optimizer, closure: optimizer.step(closure=closure), False),
        (lambda p: torch.optim.LBFGS(p, max_iter=3, line_search_fn="strong_wolfe"), lambda o, c: o.step(c), False),
    ],
    ids=["AdamW", "sparse", "subclass", "closure", "line search"],
)
def test_every_kind_of_step_gets_the_term_once(make, take_step, sparse):
    def one_round(model, extra):
        optimizer = make(model.parameters())
        for step in range(5):

            def closure(step=step):
                optimizer.zero_grad()
                loss = model(step) + extra()
                loss.backward()
                return loss

            take_step(optimizer, closure)

    torch.optim.SGD([torch.zeros(1)], 0.1)  # only a class that has been used calls the hooks
    torch.manual_seed(0)
    model = Tables(sparse)
    twin = Tables(False)
    twin.load_state_dict(model.state_dict())
    anchors = anchors_of(twin)
    steps = Steps(Tensors(model, []), MU)
    one_round(model, lambda: 0)
    one_round(twin, lambda: term(twin, anchors))  # the hooks are to leave another model alone
    steps.finish()
    assert_alike(model.state_dict(), twin.state_dict())


@pytest.mark.parametrize("fused", [False, True])
def test_the_term_is_scaled_as_a_grad_scaler_scales_the_loss(fused):
    torch.manual_seed(0)
    model = Tables(False)
    twin = copy.deepcopy(model)
    anchors = anchors_of(twin)
    steps = Steps(Tensors(model, []), MU)
    for each, extra in ((model, lambda: 0), (twin, lambda: term(twin, anchors))):
        optimizer = torch.optim.SGD(each.parameters(), 0.1, fused=fused)
        scaler = torch.amp.GradScaler("cpu")
        for step in range(4):
            optimizer.zero_grad()
            scaler.scale(each(step) + extra()).backward()
            scaler.step(optimizer)
            scaler.update()
    steps.finish()
    assert_alike(model.state_dict(), twin.state_dict())


def test_a_step_that_raises_does_not_end_the_term_in_silence():
    model = Tables(False)
    steps = Steps(Tensors(model, []), MU)
    with pytest.raises(ZeroDivisionError):
        torch.optim.SGD(model.parameters(), 0.1).step(lambda: 1 / 0)
    with pytest.raises(Error, match="federated.proximal was not applied"):
        steps.finish()


def test_a_script_that_trains_without_an_optimizer_is_refused_by_name(tmp_path):
    model = nn.Linear(3, 2)
    config = {"mode": "fedavg", "rounds": 2, "federated.proximal": MU}
    with pytest.raises(Error, match="federated.proximal is applied in .* but bias was changed without one"):
        with starling.Peer(model, config, out=tmp_path) as peer:
            for _ in peer.rounds():
                model.bias.data -= 0.1
    assert runs.summary(tmp_path)["status"] == "failed"


def test_sparse_adam_is_refused_before_the_run(tmp_path):
    model = Tables(True)
    optimizer = torch.optim.SparseAdam(model.embed.parameters())
    with pytest.raises(Error, match="federated.proximal makes the gradient of embed.weight dense"):
        with starling.Peer(model, {"mode": "fedavg", "federated.proximal": MU}, optimizer=optimizer, out=tmp_path) as p:
            next(p.rounds())


def test_outer_momentum_follows_the_rate_that_a_round_s_steps_had(tmp_path):
    model = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(model.weight)
    optimizer = torch.optim.SGD(model.parameters(), 1.0)
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [4], 0.25)  # after the last step of the second round
    config = {"rounds": 4, "sharing.outer_momentum": 0.5}
    with starling.Peer(model, config, optimizer=optimizer, scheduler=scheduler, out=tmp_path) as peer:
        for _ in peer.rounds():
            for _ in range(2):
                model.weight.grad = torch.ones(1, 1)
                optimizer.step()
                scheduler.step()
    x = momentum = 0.0
    for rate, factor in ((1, 1), (1, 1), (0.25, 0.25), (0.25, 1)):
        momentum *= factor
        change = -2 * rate + 0.5 * momentum
        momentum = 0.5 * momentum + 0.5 * change
        x += change
    assert model.weight.item() == pytest.approx(x)
