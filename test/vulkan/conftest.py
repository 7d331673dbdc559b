"""These tests need a Vulkan driver. `./dev test` gives them lavapipe."""


def pytest_addoption(parser):
    parser.addoption("--full-size", action="store_true", help="also check and time large networks")


def pytest_terminal_summary(terminalreporter):
    """Prints what the tests measured."""
    for report in terminalreporter.getreports("passed"):
        for name, value in report.user_properties:
            terminalreporter.write_line(f"{report.head_line}: {name} {value}")
