"""Counts test cases from the reports that Bazel and pytest write."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

# The reasons of dnn/cuda/testing/fixture.cc and of the Python tests.
_NO_GPU = ("there is no GPU", "needs a CUDA GPU")


def races_only_in_cublas(output: str) -> bool:
    """Whether all of racecheck's reports lie in NVIDIA's `nvjet` kernels, which we cannot mend.

    Its own filter by name is of no use: it makes any kernel with clusters that it leaves out fault.
    """
    summary = re.search(
        r"RACECHECK SUMMARY: \d+ hazards? displayed \((\d+) errors?, 0 warn", output
    )
    reports = re.findall(r"^=+ Error: Race reported between \w+ access at nvjet_", output, re.M)
    return summary is not None and 0 < len(reports) == int(summary[1])


@dataclass
class Results:
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def add_junit(self, report: Path) -> None:
        for case in ElementTree.parse(report).iter("testcase"):
            name = f"{case.get('classname')}.{case.get('name')}"
            if case.find("failure") is not None or case.find("error") is not None:
                self.failed.append(name)
            elif (skip := case.find("skipped")) is not None or case.get("status") == "notrun":
                reason = "disabled" if skip is None else skip.get("message", "").strip()
                self.skipped.append(reason.rpartition("\n")[2] or name)
            else:
                self.passed += 1

    def add_bazel_events(self, events: Path) -> None:
        """Adds each test that ran, and counts a target that did not run or crashed as one case."""
        for line in events.read_text().splitlines():
            event = json.loads(line)
            if result := event.get("testResult"):
                failures_before = len(self.failed)
                for file in result.get("testActionOutput", []):
                    report = Path(unquote(urlparse(file["uri"]).path))
                    if file["name"] == "test.xml" and report.stat().st_size:
                        self.add_junit(report)
                if result["status"] != "PASSED" and len(self.failed) == failures_before:
                    self.failed.append(event["id"]["testResult"]["label"])
            elif target := event["id"].get("targetCompleted"):
                if event.get("aborted", {}).get("reason") == "SKIPPED":
                    self.skipped.append("the target needs another processor, or the CUDA toolkit")
                elif not event.get("completed", {}).get("success"):
                    self.failed.append(f"{target['label']} (did not build)")

    def require_gpu(self) -> None:
        """Fails if tests skipped for want of a working GPU, however many others needed none."""
        if count := sum(reason in _NO_GPU for reason in self.skipped):
            self.failed.append(f"{count} tests found no working GPU")

    def report(self) -> str:
        """Returns why tests were skipped, which ones failed, and the totals on the last line."""
        reasons = sorted(set(self.skipped))
        lines = [f"skipped {self.skipped.count(reason)}: {reason}" for reason in reasons]
        lines += [f"failed: {name}" for name in self.failed]
        lines.append(
            f"{self.passed} passed, {len(self.failed)} failed, {len(self.skipped)} skipped"
        )
        return "\n".join(lines)
