"""Speed, memory and scores beside the peers. `make bench` runs them; see docs/performance.md."""
