"""Becomes a worker, or tells the engine what this interpreter lacks. Old interpreters must be able to read it."""

import sys

# With -c the current folder comes first, and a file there such as random.py would replace Python's own.
sys.path = [folder for folder in sys.path if folder]

import importlib.util  # noqa: E402
import json  # noqa: E402
import os  # noqa: E402
import struct  # noqa: E402

REQUESTS, REPLIES, MEMORY = 3, 4, 5

lacking = ""
missing = [name for name in ("torch", "numpy", "safetensors") if importlib.util.find_spec(name) is None]
package = importlib.util.find_spec("starling")
if package is None or package.origin is None:  # any folder of that name has a spec, but no origin
    missing.insert(0, "starling-learn")
if missing:
    lacking = "it lacks " + ", ".join(missing) + "; install what is missing, or set python.interpreter to another"
if sys.hexversion < 0x030A0000:
    lacking = "it is Python " + sys.version.split()[0] + ", and Starling needs 3.10 or later"

if lacking:
    header = json.dumps({"error": lacking}).encode()
    os.write(REPLIES, struct.pack("<QQ", len(header), 0) + header)
else:
    importlib.import_module("starling._worker").main(REQUESTS, REPLIES, MEMORY)
