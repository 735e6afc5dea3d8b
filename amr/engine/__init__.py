"""The persistent kernel: its queue, its schedule and its tasks, and the host's handle on it."""
