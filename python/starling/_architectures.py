"""The built-in models in PyTorch: the definition of their layers, tensor names and layouts.

The golden values that the Go models are tested against come from these classes, through the scripts in bench/torch.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

Shape = tuple[int, int, int]  # channels, height, width


class MLP(nn.Module):
    """fc1, fc2, ... with ReLU between. No hidden layer gives `linear`."""

    def __init__(self, shape: Shape, classes: int, hidden: tuple[int, ...] = (200, 200)) -> None:
        super().__init__()
        sizes = [shape[0] * shape[1] * shape[2], *hidden, classes]
        for i in range(1, len(sizes)):
            self.add_module(f"fc{i}", nn.Linear(sizes[i - 1], sizes[i]))

    def forward(self, x: Tensor) -> Tensor:
        *hidden, last = self.children()
        x = x.flatten(1)
        for layer in hidden:
            x = F.relu(layer(x))
        return last(x)


class CNN(nn.Module):
    def __init__(self, shape: Shape, classes: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(shape[0], 32, 3, padding=1)
        self.conv2 = nn.Conv2d(32, 32, 3, padding=1)
        self.conv3 = nn.Conv2d(32, 32, 3, padding=1)
        self.fc1 = nn.Linear(32 * (shape[1] // 8) * (shape[2] // 8), 64)
        self.fc2 = nn.Linear(64, classes)

    def forward(self, x: Tensor) -> Tensor:
        for conv in (self.conv1, self.conv2, self.conv3):
            x = F.max_pool2d(F.relu(conv(x)), 2)
        return self.fc2(F.relu(self.fc1(x.flatten(1))))


class LeNet(nn.Module):
    """The group-norm LeNet of the decentralized learning papers."""

    def __init__(self, shape: Shape, classes: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(shape[0], 32, 5, padding=2)
        self.gn1 = nn.GroupNorm(2, 32)
        self.conv2 = nn.Conv2d(32, 32, 5, padding=2)
        self.gn2 = nn.GroupNorm(2, 32)
        self.conv3 = nn.Conv2d(32, 64, 5, padding=2)
        self.gn3 = nn.GroupNorm(2, 64)
        self.fc1 = nn.Linear(64 * (shape[1] // 8) * (shape[2] // 8), classes)

    def forward(self, x: Tensor) -> Tensor:
        for conv, norm in ((self.conv1, self.gn1), (self.conv2, self.gn2), (self.conv3, self.gn3)):
            x = F.max_pool2d(F.relu(norm(conv(x))), 2)
        return self.fc1(x.flatten(1))


class ConvNorm(nn.Module):
    def __init__(self, cin: int, cout: int, size: int, stride: int, divisor: float, running: bool) -> None:
        super().__init__()
        self.conv = nn.Conv2d(cin, cout, size, stride, size // 2, bias=False)
        self.bn = nn.BatchNorm2d(cout, track_running_stats=running)
        self.divisor = divisor

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv(x)
        return self.bn(x if self.divisor == 1 else x / self.divisor)


class Block(nn.Module):
    def __init__(self, cin: int, cout: int, stride: int, width: float, running: bool) -> None:
        super().__init__()
        self.a = ConvNorm(cin, cout, 3, stride, width, running)
        self.b = ConvNorm(cout, cout, 3, 1, width, running)
        self.skip = ConvNorm(cin, cout, 1, stride, 1, running) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.b(F.relu(self.a(x))) + self.skip(x))


class Exit(nn.Module):
    def __init__(self, channels: int, classes: int, width: float, running: bool) -> None:
        super().__init__()
        self.convs = nn.ModuleList(ConvNorm(channels, channels, 3, 1, width, running) for _ in range(3))
        self.fc = nn.Linear(channels, classes)

    def forward(self, x: Tensor) -> Tensor:
        for conv in self.convs:
            x = F.relu(conv(x))
        return self.fc(x.mean((2, 3)))


class ResNet(nn.Module):
    """resnet18, or depth 6n+2. An early exit follows each block count listed in `exits`.

    A level of ScaleFL ends at the early exit `last_exit`, counted from 1, and has none of the layers after it.
    """

    def __init__(self, shape: Shape, classes: int, depth: int, width: float = 1.0,
                 exits: tuple[int, ...] = (), running: bool = True, last_exit: int = 0) -> None:
        super().__init__()
        stages, repeat = ((64, 128, 256, 512), 2) if depth == 18 else ((16, 32, 64), (depth - 2) // 6)
        channels = [int(c * width) for c in stages for _ in range(repeat)]
        if last_exit:
            exits = exits[:last_exit]
            channels = channels[:exits[-1]]
        self.stem = ConvNorm(shape[0], channels[0], 3, 1, width, running)
        self.blocks = nn.ModuleList(
            Block(channels[max(i - 1, 0)], c, 2 if i and i % repeat == 0 else 1, width, running)
            for i, c in enumerate(channels))
        self.exits = nn.ModuleList(Exit(channels[after - 1], classes, width, running) for after in exits)
        self.fc = None if last_exit else nn.Linear(channels[-1], classes)
        self.exit_after = list(exits)

    def logits(self, x: Tensor, count: int) -> list[Tensor]:
        """The first `count` exits' logits; the final layer counts as the last exit."""
        out: list[Tensor] = []
        x = F.relu(self.stem(x))
        for done, block in enumerate(self.blocks, 1):
            x = block(x)
            if done in self.exit_after:
                out.append(self.exits[len(out)](x))
                if len(out) == count:
                    return out
        return out if self.fc is None else [*out, self.fc(x.mean((2, 3)))]

    def forward(self, x: Tensor) -> Tensor:
        return self.logits(x, len(self.exits) + 1)[-1]


def custom(shape: Shape, classes: int, layers: Sequence[Mapping[str, Any]]) -> nn.Sequential:
    """The layers of `model.layers`, and an output layer."""
    channels, height, width = shape
    is_vector = height * width == 1
    modules: list[nn.Module] = []
    for layer in [*layers, {"type": "dense", "out": classes}]:
        match layer["type"]:
            case "dense":
                if not is_vector:
                    modules.append(nn.Flatten())
                    channels *= height * width
                    is_vector = True
                modules.append(nn.Linear(channels, layer["out"]))
                channels = layer["out"]
            case "conv":
                size = layer.get("size", 3)
                stride = layer.get("stride", 1)
                padding = layer.get("padding", 0)
                modules.append(nn.Conv2d(channels, layer["out"], size, stride, padding))
                channels = layer["out"]
                height = (height + 2 * padding - size) // stride + 1
                width = (width + 2 * padding - size) // stride + 1
            case "pool":
                modules.append(nn.MaxPool2d(2))
                height //= 2
                width //= 2
            case "norm" if "groups" in layer:
                modules.append(nn.GroupNorm(layer["groups"], channels))
            case "norm":
                modules.append(nn.BatchNorm1d(channels) if is_vector else nn.BatchNorm2d(channels))
            case "relu":
                modules.append(nn.ReLU())
            case "dropout":
                modules.append(nn.Dropout(layer.get("rate", 0.0)))
            case unknown:
                raise ValueError(f"the layer type {unknown!r} is unknown")
    return nn.Sequential(*modules)


def from_spec(spec: Mapping[str, Any]) -> nn.Module:
    """Builds the model that a file's metadata describes. That leaves out every setting which is zero or empty."""
    shape = tuple(spec["input"])
    classes = 1 if spec.get("regression") else spec["classes"]  # a regression has one output
    match spec["name"]:
        case "linear" | "mlp":
            return MLP(shape, classes, tuple(spec.get("hidden", ())))
        case "cnn":
            return CNN(shape, classes)
        case "lenet":
            return LeNet(shape, classes)
        case "custom":
            return custom(shape, classes, spec.get("layers", ()))
        case str(name) if name.startswith("resnet"):
            return ResNet(shape, classes, int(name.removeprefix("resnet")), spec.get("width", 1.0),
                          tuple(spec.get("exits", ())), not spec.get("batch_stats"), spec.get("last_exit", 0))
    raise ValueError(f"the model {spec['name']!r} is unknown")
