"""Write the .npz fixtures with NumPy itself. Run it in this folder."""

from typing import Any

import numpy as np

x = np.arange(6 * 3 * 4 * 5).reshape(6, 3, 4, 5) % 251
y = np.array([0, 1, 2, 2, 1, 0])


def save(name: str, samples: Any, labels: Any) -> None:
    np.savez_compressed(name, x_train=samples, y_train=labels, X_test=samples[:2], y_test=labels[:2])


save("chw_uint8", x.astype(np.uint8), y)
save("hwc_uint8", np.ascontiguousarray(x.transpose(0, 2, 3, 1)).astype(np.uint8), y.astype(np.float32)[:, None])
save("fortran_onehot", np.asfortranarray(x.astype(np.uint8)), np.eye(3)[y])
save("half_text", (x / 4 - 9).astype(np.float16), np.array(["ant", "bée", "cat"])[y])
save("big_endian_gaps", (x / 4 - 9).astype(">f8"), np.array([-1, 9, 10], dtype=np.int16)[y])
save("nan", np.where(x == 130, np.nan, x), y)
save("objects", x, y.astype(object))
save("regression", x, y / 2)
save("short_labels", x, y[:5])
np.savez("no_test", x=x.reshape(6, -1).astype(np.int32), y=y)
np.savez("unnamed", x, y)
