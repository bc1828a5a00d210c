"""The one training loop, with its budgets, checkpoints and devices."""
