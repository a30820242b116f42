"""Write the images in images/, and in images/pillow.json what Pillow makes of each. Run it in this folder."""

import json
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

FOLDER = Path("images")
ORIENTATION = 0x0112
expected: dict[str, Any] = {}


def expect(name: str, pixels: Any, tolerance: int = 0, white: int = 255, resize: Any = None) -> None:
    """Records H×W or H×W×C pixels for a file."""
    array = np.atleast_3d(np.asarray(pixels))
    key = name if resize is None else f"{name} to {resize[0]}x{resize[1]}"
    expected[key] = {
        "file": name,
        "resize": resize,
        "shape": [array.shape[2], *array.shape[:2]],
        "white": white,
        "tolerance": tolerance,
        "levels": array.ravel().tolist(),
    }


def shown(name: str, mode: str) -> Image.Image:
    """Returns a file as Pillow reads it, upright and over white."""
    picture = ImageOps.exif_transpose(Image.open(FOLDER / name)).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert(mode)


def save(name: str, picture: Image.Image, mode: str, tolerance: int = 0, **options: Any) -> None:
    picture.save(FOLDER / name, **options)
    expect(name, shown(name, mode), tolerance)


def write_png(name: str, rows: list[bytes], width: int, depth: int, colour_type: int) -> None:
    """Writes the kinds of PNG that Pillow does not."""

    def chunk(kind: bytes, body: bytes) -> bytes:
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, len(rows), depth, colour_type, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows)))
    (FOLDER / name).write_bytes(b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b""))


FOLDER.mkdir(exist_ok=True)
random = np.random.default_rng(1)
rgba = Image.fromarray(random.integers(0, 256, (3, 4, 4), dtype=np.uint8))
rgb, grey = rgba.convert("RGB"), rgba.convert("L")
ramp = np.linspace(0, 255, 12 * 8).reshape(8, 12).astype(np.uint8)
smooth = Image.fromarray(np.dstack([ramp, ramp, ramp // 4 * 3]))

for extension in ["png", "bmp", "tiff", "gif"]:
    save(f"rgb.{extension}", rgb, "RGB")
    save(f"grey.{extension}", grey, "L")
    save(f"one-bit.{extension}", grey.convert("1"), "L")
save("rgba.png", rgba, "RGB", 1)
save("rgba.tiff", rgba, "RGB", 1)
save("grey-alpha.png", rgba.convert("LA"), "L", 1)
save("lzw.tiff", rgb, "RGB", compression="tiff_lzw")
save("lossless.webp", rgba, "RGB", 1, lossless=True)
save("lossy.webp", smooth, "RGB", 6, quality=95)  # the decoders spread subsampled colours differently
save("rgb.jpg", smooth, "RGB", 3, subsampling=0)
save("grey.jpg", smooth.convert("L"), "L", 1)
save("cmyk.jpg", smooth.convert("CMYK"), "RGB", 2)
save("progressive.jpg", smooth, "RGB", 3, progressive=True, subsampling=0, restart_marker_blocks=1)
save("pages.tiff", grey, "L", save_all=True, append_images=[ImageOps.invert(grey)])
save("frames.gif", grey, "L", save_all=True, append_images=[ImageOps.invert(grey)])
paletted = Image.fromarray(np.asarray(grey) % 3)
paletted.putpalette([0, 0, 0, 90, 90, 90, 200, 200, 200, 255, 0, 0])  # no pixel is red
save("grey-palette.png", paletted, "L")

for depth in [2, 4]:
    write_png(f"grey-{depth}.png", [bytes(row) for row in np.asarray(grey)[:, :2]], 16 // depth, depth, 0)
    expect(f"grey-{depth}.png", shown(f"grey-{depth}.png", "L"))

# Pillow keeps 16 bits only for grey, so the others are checked against the numbers that went in.
deep = random.integers(0, 65536, (3, 4, 4), dtype=np.uint16)
for name in ["grey-16.png", "grey-16.tiff"]:
    Image.fromarray(deep[..., 0]).save(FOLDER / name)
    expect(name, Image.open(FOLDER / name), white=65535)
for name, channels, colour_type in [("grey-alpha-16.png", 2, 4), ("rgb-16.png", 3, 2), ("rgba-16.png", 4, 6)]:
    write_png(name, [row.astype(">u2").tobytes() for row in deep[..., :channels]], 4, 16, colour_type)
    if channels == 3:
        expect(name, deep[..., :3], white=65535)
    else:
        alpha = deep[..., channels - 1 : channels] / 65535
        expect(name, np.rint(deep[..., : channels - 1] * alpha + 65535 * (1 - alpha)).astype(int), 1, 65535)

exif = Image.Exif()
for turn in range(1, 9):
    exif[ORIENTATION] = turn
    save(f"turn-{turn}.jpg", grey, "L", 1, exif=exif, quality=100)
exif[ORIENTATION] = 6
save("turn.png", rgb, "RGB", exif=exif)
save("turn.webp", rgb, "RGB", exif=exif, lossless=True)
save("turn.tiff", rgb, "RGB", exif=exif)

# Noise shows any aliasing. Pillow rounds between its two passes, so it may be a level off.
Image.fromarray(random.integers(0, 256, (23, 31, 3), dtype=np.uint8)).save(FOLDER / "noise.png", exif=exif)
for name, mode, height, width in [("noise.png", "RGB", 5, 4), ("noise.png", "RGB", 31, 2), ("grey.png", "L", 7, 9)]:
    expect(name, shown(name, mode).resize((width, height), Image.Resampling.BILINEAR), 1, resize=[height, width])
expect("grey-16.png", Image.open(FOLDER / "grey-16.png").resize((3, 2), Image.Resampling.BILINEAR), 1, 65535, [2, 3])

lines = [f"{json.dumps(key)}:{json.dumps(case, separators=(',', ':'))}" for key, case in expected.items()]
(FOLDER / "pillow.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")

# These are valid, and are not read.
smooth.resize((32, 32)).save(FOLDER / "restarts.jpg", progressive=True, restart_marker_rows=1)
grey.convert("F").save(FOLDER / "float.tiff")
rgb.save(FOLDER / "animated.webp", save_all=True, append_images=[ImageOps.invert(rgb)])
