"""The benchmarks. Each module measures one topic, and reports figures beside a peer's from the same process."""
