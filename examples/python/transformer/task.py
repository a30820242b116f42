"""A character transformer that learns to continue Newton's Opticks. Each node reads its own stretch of the book."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import starling

CONTEXT = 32  # characters
WIDTH = 64
STEPS = 5  # in a round
BATCH = 16


class Transformer(nn.Module):
    mask: Tensor

    def __init__(self, characters: int, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding(characters, WIDTH)
        self.position = nn.Parameter(torch.empty(CONTEXT, WIDTH))
        nn.init.normal_(self.embedding.weight, std=0.1)
        nn.init.normal_(self.position, std=0.1)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout, batch_first=True, norm_first=True)
            for _ in range(2)
        )
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, characters)
        self.head.weight = self.embedding.weight  # A tied tensor is sent once.
        # The mask holds -inf, so Starling leaves it with the node.
        self.register_buffer("mask", nn.Transformer.generate_square_subsequent_mask(CONTEXT))

    def forward(self, text: Tensor) -> Tensor:
        x = self.embedding(text) + self.position
        for block in self.blocks:
            x = block(x, self.mask, is_causal=True)
        logits: Tensor = self.head(self.norm(x))
        return logits


class Learner:
    def __init__(self, node: starling.Node) -> None:
        book = Path(__file__).with_name("opticks.txt").read_text(encoding="utf-8")
        alphabet = {character: code for code, character in enumerate(sorted(set(book)))}
        text = torch.tensor([alphabet[character] for character in book], device=node.device)

        # A window is CONTEXT characters and the one that follows. The book's last tenth is held out.
        split = len(text) * 9 // 10
        windows = text[:split].unfold(0, CONTEXT + 1, 1)
        self.windows = windows[node.partition(range(len(windows)))]  # A contiguous partition ignores the labels.
        self.held_out = text[split:].unfold(0, CONTEXT + 1, CONTEXT)

        self.model = Transformer(len(alphabet), node.options["dropout"]).to(node.device)
        # Starling saves the optimizer and the scheduler in its checkpoints.
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=node.options["lr"], weight_decay=0.1)
        self.scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(self.optimizer, node.options["decay_rounds"])

    def predict(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of each next character, and the true characters."""
        return self.model(windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten()

    def train(self, round: int) -> dict[str, float]:
        total = 0.0
        for _ in range(STEPS):
            batch = self.windows[torch.randint(len(self.windows), (BATCH,))]
            loss = F.cross_entropy(*self.predict(batch))
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            total += loss.item()
        self.scheduler.step()
        return {"loss": total / STEPS, "lr": self.optimizer.param_groups[0]["lr"]}

    @torch.no_grad()
    def evaluate(self) -> dict[str, float]:
        logits, following = self.predict(self.held_out)
        loss = F.cross_entropy(logits, following)
        right = logits.argmax(1) == following
        return {"loss": loss.item(), "perplexity": loss.exp().item(), "accuracy": 100 * right.float().mean().item()}


def make(node: starling.Node) -> Learner:
    return Learner(node)
