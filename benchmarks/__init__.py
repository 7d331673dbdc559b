"""Tiercel beside its rivals, on the models of test/zoo."""
