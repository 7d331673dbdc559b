"""These tests need a Vulkan driver. `./dev test` gives them lavapipe."""


def pytest_addoption(parser):
    parser.addoption("--full-size", action="store_true", help="also check large decoders")
