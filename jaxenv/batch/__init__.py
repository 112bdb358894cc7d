"""Many episodes at once: `Batch`, `rollout` and `evaluate`. The public names are in `jaxenv`."""
