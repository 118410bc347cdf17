"""The loop, and the gate that `run` and `check` share."""
