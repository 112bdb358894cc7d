"""`Env`, `TimeStep`, the pytree bases and the registry. The public names are in `jaxenv`."""
