"""ScaleFL on a small BERT with early exits, which reads an image as 16 patches. Weak clients train a part of it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import BertConfig, BertModel

import starling

HEADS = 4  # at the full width
HEAD_SIZE = 16
PATCH = 7  # pixels on a side
STEPS = 10  # in a round
BATCH = 32


class EarlyExitBert(nn.Module):
    """A BERT with a classifier after each layer.

    Each tensor of a level must be the leading corner of the same tensor of a larger level. So a narrower model has
    fewer heads of the same size, and a shallower one has the first layers and their exits.
    """

    def __init__(self, layers: int, width: float, classes: int) -> None:
        super().__init__()
        heads = round(HEADS * width)
        hidden = heads * HEAD_SIZE
        shape = BertConfig(
            vocab_size=1,  # Patches take the place of words.
            max_position_embeddings=16,
            hidden_size=hidden,
            intermediate_size=2 * hidden,
            num_attention_heads=heads,
            num_hidden_layers=layers,
            hidden_dropout_prob=0.0,
            attention_probs_dropout_prob=0.0,
        )
        self.patches = nn.Conv2d(1, hidden, PATCH, stride=PATCH)
        self.bert = BertModel(shape, add_pooling_layer=False)
        nn.init.normal_(self.bert.embeddings.position_embeddings.weight, std=0.5)  # as large as the patches' values
        self.exits = nn.ModuleList(nn.Linear(hidden, classes) for _ in range(layers))

    def forward(self, images: Tensor) -> list[Tensor]:
        """The logits at each exit."""
        tokens = self.patches(images).flatten(2).transpose(1, 2)
        states = self.bert(inputs_embeds=tokens, output_hidden_states=True).hidden_states[1:]
        return [classify(state.mean(1)) for classify, state in zip(self.exits, states, strict=True)]


class Learner:
    def __init__(self, node: starling.Node) -> None:
        self.device = node.device
        self.data = node.data()
        self.model = EarlyExitBert(node.level + 1, node.width, len(self.data.classes)).to(node.device)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=node.options["lr"])

    def train(self, round: int) -> dict[str, float]:
        x, y = self.data.train
        total = 0.0
        for _ in range(STEPS):
            batch = torch.randint(len(x), (BATCH,))
            labels = y[batch].to(self.device)
            losses = torch.stack([F.cross_entropy(logits, labels) for logits in self.model(x[batch].to(self.device))])
            weights = torch.arange(1, len(losses) + 1, device=self.device)  # Later exits count for more.
            loss = (weights * losses).sum() / weights.sum()
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            total += loss.item()
        return {"loss": total / STEPS}

    @torch.no_grad()
    def evaluate(self) -> dict[str, float]:
        x, y = self.data.test
        logits = self.model(x.to(self.device))[-1].cpu()
        right = logits.argmax(1) == y
        return {"loss": F.cross_entropy(logits, y).item(), "accuracy": 100 * right.float().mean().item()}


def make(node: starling.Node) -> Learner:
    return Learner(node)
