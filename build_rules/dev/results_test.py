import json

from build_rules.dev.results import Results, races_only_in_cublas

REPORT = """<testsuites><testsuite>
  <testcase classname="Gemm" name="Ragged"/>
  <testcase classname="Gemm" name="Avx512"><skipped message="a.cc:9&#10;no AVX-512"/></testcase>
  <testcase classname="Gemm" name="Empty"><failure message="wrong"/></testcase>
</testsuite></testsuites>"""


def count(tmp_path, *events):
    path = tmp_path / "events.json"
    path.write_text("\n".join(json.dumps(event) for event in events))
    results = Results()
    results.add_bazel_events(path)
    return results.report().splitlines()


def ran(tmp_path, status, report):
    path = tmp_path / "a report.xml"
    path.write_text(report)
    outputs = [{"name": "test.xml", "uri": path.as_uri()}]
    return {
        "id": {"testResult": {"label": "//dnn:test"}},
        "testResult": {"status": status, "testActionOutput": outputs},
    }


def test_counts_each_case(tmp_path):
    assert count(tmp_path, ran(tmp_path, "FAILED", REPORT)) == [
        "skipped 1: no AVX-512",
        "failed: Gemm.Empty",
        "1 passed, 1 failed, 1 skipped",
    ]


def test_a_program_that_fails_after_its_cases_pass_is_a_failure(tmp_path):
    report = '<testsuites><testcase classname="Gemm" name="Leaks"/></testsuites>'
    assert count(tmp_path, ran(tmp_path, "FAILED", report))[-1] == "1 passed, 1 failed, 0 skipped"


def test_counts_targets_that_did_not_run(tmp_path):
    built = {"id": {"targetCompleted": {"label": "//a"}}, "completed": {"success": True}}
    broken = {"id": {"targetCompleted": {"label": "//b"}}, "completed": {}}
    skipped = {"id": {"targetCompleted": {"label": "//c"}}, "aborted": {"reason": "SKIPPED"}}
    assert count(tmp_path, built, broken, skipped)[-1] == "0 passed, 1 failed, 1 skipped"


def racecheck(*kernels, errors):
    lines = [f"========= Error: Race reported between Read access at {k}+0xb20" for k in kernels]
    summary = f"RACECHECK SUMMARY: {errors} hazards displayed ({errors} errors, 0 warnings)"
    return "\n".join([*lines, f"========= {summary}"])


def test_only_races_inside_cublas_are_excused():
    assert races_only_in_cublas(racecheck("nvjet_a", "nvjet_b", errors=2))
    assert not races_only_in_cublas(racecheck("nvjet_a", "attention", errors=2))
    assert not races_only_in_cublas(racecheck("nvjet_a", errors=2))
    assert not races_only_in_cublas("")


def test_tests_that_found_no_gpu_fail_the_gpu_run_though_others_passed(tmp_path):
    def failures(reason):
        report = tmp_path / "report.xml"
        report.write_text(f"""<testsuite><testcase name="NeedsNone"/>
            <testcase name="Launches"><skipped message="{reason}"/></testcase></testsuite>""")
        results = Results()
        results.add_junit(report)
        results.require_gpu()
        return results.failed

    assert failures("fixture.cc:7&#10;there is no GPU&#10;") == ["1 tests found no working GPU"]
    assert failures("needs a CUDA GPU") == ["1 tests found no working GPU"]
    assert failures("this GPU lacks the precision") == []
