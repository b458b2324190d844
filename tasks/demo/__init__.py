"""The demo, with the environments and models that the benchmark and the tests use too."""
