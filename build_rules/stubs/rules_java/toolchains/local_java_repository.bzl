"""Bazel calls this for every workspace. Tiercel has no Java."""

def local_java_repository(**_kwargs):
    pass
