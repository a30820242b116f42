"""Print the CPU time and peak memory of reading images and arrays, at a usual size and at ten times that.

Usage: python bench/images/measure.py STARLING FASHION_MNIST_FOLDER. It needs Linux, NumPy, Pillow and 1 GB of disk.
"""

import gzip
import os
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

# The shell applies the cap to the data segment, which is where Go's heap lies. GNU time is a small parent, so
# the peak is not that of this script.
COMMAND = 'ulimit -d "$0"; exec /usr/bin/time -f "%U %S %M" "$@"'


def measure(what: str, path: Path, *sets: str, cap_mb: int = 4096, status: int = 0) -> None:
    flags = [word for assignment in sets for word in ("--set", assignment)]
    done = subprocess.run(
        ["sh", "-c", COMMAND, str(cap_mb * 1024), sys.argv[1], "data", "info", str(path), *flags],
        capture_output=True,
        text=True,
        check=False,
        env={**os.environ, "GOMAXPROCS": "2"},
    )
    if done.returncode != status or "goroutine" in done.stderr:  # Go's runtime, out of memory, has the status 2 too
        sys.exit(f"{what}: status {done.returncode}\n{done.stderr}")
    if status != 0:
        print(done.stderr[:300], file=sys.stderr)  # to show that the cause is the one meant
    user, system, peak = map(float, done.stderr.split()[-3:])
    print(f"| {what} | {user + system:.2f} s | {peak / 1000:.0f} MB |", flush=True)


def refuse(what: str, path: Path, *sets: str) -> None:
    measure(f"Refused: {what}", path, *sets, cap_mb=400, status=2)


def in_classes(folder: Path, original: Path, count: int) -> Path:
    """Fills two classes with links to one file."""
    for i in range(count):
        (folder / str(i % 2)).mkdir(parents=True, exist_ok=True)
        os.link(original, folder / str(i % 2) / f"{i}{original.suffix}")
    return folder


def small_images(work: Path, pixels: Any, labels: Any) -> None:
    for kind in ["png", "16.png", "jpg", "bmp", "tiff", "webp", "gif"]:
        folder = work / kind
        for label in range(10):
            (folder / str(label)).mkdir(parents=True)
        for start, count in [(0, 6000), (6000, 60000)]:
            for i in range(start, count):
                levels = pixels[i].astype(np.uint16) * 257 if kind == "16.png" else pixels[i]
                Image.fromarray(levels).save(folder / str(labels[i]) / f"{i}.{kind}")
            measure(f"{count:,} files of 28×28, {kind}", folder)
        shutil.rmtree(folder)


def arrays(work: Path, pixels: Any, labels: Any) -> None:
    for count in [6000, 60000]:
        np.savez_compressed(work / "a.npz", train_images=pixels[:count], train_labels=labels[:count, None])
        measure(f"{count:,} arrays of 28×28", work / "a.npz")
        measure(f"{count:,} arrays of 28×28, resized to 32", work / "a.npz", "data.resize=32")
    refuse("60,000 arrays resized to 4096", work / "a.npz", "data.resize=4096")


def photos(work: Path, pixels: Any) -> None:
    tiles = pixels[: 30 * 40 * 3].reshape(30, 40, 3, 28, 28)  # three pieces of clothing make a tile's colours
    mosaic = Image.fromarray(tiles.transpose(0, 3, 1, 4, 2).reshape(30 * 28, 40 * 28, 3))
    for width, height, counts in [(4000, 3000, [10, 100]), (12648, 9486, [2])]:
        original = work / f"{width}.jpg"
        mosaic.resize((width, height)).save(original, quality=90)
        for count in counts:
            folder = in_classes(work / f"{width}-{count}", original, count)
            measure(f"{count} JPEG photos of {width}×{height}, resized to 64", folder, "data.resize=64")
    refuse("the large photos without `resize`", work / "12648-2")
    refuse("the large photos, which do not fit the cap", work / "12648-2", "data.resize=64")


def claims(work: Path) -> None:
    Image.new("RGB", (4, 3)).save(work / "claim.bmp")
    header = bytearray((work / "claim.bmp").read_bytes())
    for side in [16000, 40000]:
        header[18:26] = struct.pack("<ii", side, side)
        (work / f"{side}.bmp").write_bytes(header)
        folder = in_classes(work / f"claims-{side}", work / f"{side}.bmp", 1000)
        refuse(f"1,000 tiny files that claim {side}×{side}", folder, "data.resize=64")
    Image.new("I;16", (9000, 9000)).save(work / "black.png")
    refuse("16-bit PNGs of 9000×9000, all black", in_classes(work / "black", work / "black.png", 2), "data.resize=64")
    np.savez_compressed(work / "zeros.npz", train_images=np.zeros((400_000, 28, 28), np.uint8), train_labels=np.arange(400_000) % 2)
    refuse("An array of 314 MB of zeros, compressed", work / "zeros.npz")


def main() -> None:
    def read(name: str, header: int) -> Any:
        return np.frombuffer(gzip.decompress((Path(sys.argv[2]) / name).read_bytes()), np.uint8, offset=header)

    pixels = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    labels = read("train-labels-idx1-ubyte.gz", 8)
    with tempfile.TemporaryDirectory() as work:
        claims(Path(work))
        photos(Path(work), pixels)
        arrays(Path(work), pixels, labels)
        small_images(Path(work), pixels, labels)


if __name__ == "__main__":
    main()
