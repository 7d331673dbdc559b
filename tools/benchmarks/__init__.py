"""Tiercel beside its rivals, on the models of tools/models."""
