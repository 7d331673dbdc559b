"""Reads Bazel's graph of libraries, for platforms that Bazel has no toolchain for."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import bazel
from shell import DevError, output


@dataclass(frozen=True)
class Rule:
    """A target's attributes on one platform. Those that name files or targets hold labels."""

    label: str
    srcs: list[str]
    hdrs: list[str]
    deps: list[str]
    copts: list[str]
    defines: list[str]
    includes: list[str]


def _strings(attribute: dict[str, Any], conditions: frozenset[str]) -> Iterator[str]:
    """Yields the items of a list attribute, with each `select` in it decided."""
    yield from attribute.get("stringListValue", [])
    for selector in attribute.get("selectorList", {}).get("elements", []):
        branches = {entry["label"]: entry for entry in selector["entries"]}
        chosen = next((label for label in branches if label in conditions), "//conditions:default")
        if chosen not in branches:
            raise DevError(f"a select among {', '.join(branches)} needs a default")
        yield from branches[chosen].get("stringListValue", [])


class Graph:
    """The checkout's targets and those of @deps. Nothing is compiled to find them."""

    def __init__(self) -> None:
        options = ["--output=streamed_jsonproto", "--noproto:flatten_selects", "--noimplicit_deps"]
        options += ["--noproto:default_values", "--ui_event_filters=-info", "--noshow_progress"]
        # `deps` would load Bazel's own tools, and download rules for them.
        query = 'kind("rule|generated file", //...:*) + @deps//:all'
        listing = output(*bazel.command("query", *options, query))
        targets = [json.loads(line) for line in listing.splitlines()]
        self._rules = {t["rule"]["name"]: t["rule"] for t in targets if "rule" in t}
        self.generated = {t["generatedFile"]["name"] for t in targets if "generatedFile" in t}

    def _rule(self, label: str, conditions: frozenset[str]) -> Rule:
        kind = self._rules[label]["ruleClass"]
        attributes = {each["name"]: each for each in self._rules[label].get("attribute", [])}

        def read(*names: str) -> list[str]:
            return [s for name in names for s in _strings(attributes.get(name, {}), conditions)]

        def files(name: str) -> list[str]:
            groups = (self._files_of(item, conditions) for item in read(name))
            return [file for group in groups for file in group]

        if kind not in ("cc_library", "cc_binary", "filegroup"):
            raise DevError(f"{label} is a {kind}, which the source package has no rule for")
        if kind == "cc_library" and read("linkopts"):
            raise DevError(f"{label} needs a compiled library, which the source package lacks")
        deps = read("deps", "implementation_deps")
        copts = read("copts") + [f"-D{macro}" for macro in read("local_defines")]
        return Rule(
            label, files("srcs"), files("hdrs"), deps, copts, read("defines"), read("includes")
        )

    def _files_of(self, label: str, conditions: frozenset[str]) -> list[str]:
        return self._rule(label, conditions).srcs if label in self._rules else [label]

    def closure(self, label: str, conditions: frozenset[str]) -> list[Rule]:
        """Returns a target, and then all that it depends on where `conditions` hold."""
        rules = {label: self._rule(label, conditions)}
        waiting = [label]
        while waiting:
            for dependency in rules[waiting.pop()].deps:
                if dependency not in rules:
                    rules[dependency] = self._rule(dependency, conditions)
                    waiting.append(dependency)
        return [*rules.values()]
