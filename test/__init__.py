"""The tests. As a package, it comes before the standard library's of that name."""
