"""Bazel loads this for every workspace. Tiercel has no Java."""

JDK_BUILD_TEMPLATE = ""
