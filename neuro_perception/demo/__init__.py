"""The real nodes in processes of their own, for the demo, the benchmarks and the tests."""
