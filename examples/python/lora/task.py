"""LoRA with peft: adapters teach a small frozen Llama to repeat digits backwards. Only the adapters are sent."""

import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor
from transformers import LlamaConfig, LlamaForCausalLM

import starling

DIGITS = 5  # in a question
EQUALS = 10  # the token between a question and its answer
IGNORED = -100  # transformers leaves this label out of the loss
STEPS = 5  # in a round
BATCH = 16


def invent_texts(count: int) -> Tensor:
    """Distinct rows of tokens such as 3 1 4 1 5 = 5 1 4 1 3."""
    numbers = torch.randperm(10**DIGITS, generator=torch.Generator().manual_seed(0))[:count]
    questions = numbers[:, None] // 10 ** torch.arange(DIGITS) % 10
    return torch.cat([questions, torch.full((count, 1), EQUALS), questions.flip(1)], dim=1)


class Learner:
    def __init__(self, node: starling.Node) -> None:
        texts = invent_texts(2500).to(node.device)
        training = texts[:2000]
        self.texts = training[node.partition(range(len(training)))]  # An iid partition ignores the labels.
        self.held_out = texts[2000:]

        # The base is random, so that nothing is downloaded. Yours would come from from_pretrained().
        shape = LlamaConfig(
            vocab_size=11, hidden_size=128, intermediate_size=256, num_hidden_layers=2, num_attention_heads=4
        )
        adapters = LoraConfig(r=node.options["rank"], target_modules=["q_proj", "k_proj", "v_proj", "lm_head"])
        self.model = get_peft_model(LlamaForCausalLM(shape), adapters).to(node.device)
        trainable = [parameter for parameter in self.model.parameters() if parameter.requires_grad]
        self.optimizer = torch.optim.AdamW(trainable, lr=node.options["lr"])

    def answer(self, texts: Tensor) -> tuple[Tensor, Tensor]:
        """The loss on the answers, and the likeliest token at each of their places."""
        labels = texts.clone()
        labels[:, :-DIGITS] = IGNORED
        output = self.model(input_ids=texts, labels=labels)
        return output.loss, output.logits[:, DIGITS:-1].argmax(2)

    def train(self, round: int) -> dict[str, float]:
        total = 0.0
        for _ in range(STEPS):
            loss, _ = self.answer(self.texts[torch.randint(len(self.texts), (BATCH,))])
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            total += loss.item()
        return {"loss": total / STEPS}

    @torch.no_grad()
    def evaluate(self) -> dict[str, float]:
        loss, answers = self.answer(self.held_out)
        right = (answers == self.held_out[:, -DIGITS:]).all(1)
        return {"loss": loss.item(), "accuracy": 100 * right.float().mean().item()}


def make(node: starling.Node) -> Learner:
    return Learner(node)
