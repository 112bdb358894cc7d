"""Speed, memory and scores beside baselines. `make bench` runs them; see docs/benchmarks/."""
