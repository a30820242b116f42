# This lets mypy tell the examples' task.py files apart. A copy of the example does not need it.
