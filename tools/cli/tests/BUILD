load("//build_rules:defs.bzl", "tiercel_binary")

# The command line with the faults of planted_faults.cc, and a simulated GPU as its CUDA device.
tiercel_binary(
    name = "faulty_tiercel",
    testonly = True,
    srcs = ["planted_faults.cc"],
    copts = [
        "-O0",
        "-fno-rtti",
    ],
    linkopts = [
        "-Wl,--wrap=_ZN7tiercel4lite10OpenDeviceERKNS0_8DeviceIdEiRNS_9AllocatorE",
        "-Wl,--wrap=_ZN7tiercel5graph13RecognizeNormERNS0_8RewriterERNS0_4NodeE",
        "-Wl,--wrap=_ZN7tiercel8DispatchESt4spanIKNS_9AlgorithmELm18446744073709551615EERNS_7ProblemE",
    ],
    deps = [
        # do not sort: the program has to come before the archives that it calls.
        "//tools/cli:main",
        "//text:c_api",
        "//graph/passes",
        "//lite/api",
        "//test/runtime:simulated_gpu",
        "//convert:c_api",
    ],
)
