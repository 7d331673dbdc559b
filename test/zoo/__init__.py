"""The five models that the tests and benchmarks run: how to build, export and feed them."""
