"""Presents the installed packages as `@deps`, `@arm64` and, for the CUDA toolkit, `@cuda`."""

def _deps_repository(ctx):
    native_prefix = ctx.os.environ.get("TIERCEL_NATIVE_PREFIX")
    python_prefix = ctx.os.environ.get("TIERCEL_PYTHON_PREFIX")
    bindings_prefix = ctx.os.environ.get("TIERCEL_BINDINGS_PREFIX")
    server_prefix = ctx.os.environ.get("TIERCEL_SERVER_PREFIX")
    if not native_prefix or not python_prefix or not bindings_prefix or not server_prefix:
        fail("Run Bazel as `./dev bazel`, which installs the toolchain.")
    for folder in ["bin", "include", "lib"]:
        ctx.symlink(native_prefix + "/" + folder, folder)
    ctx.symlink(python_prefix + "/include/python3.11", "python3.11")
    ctx.symlink(bindings_prefix + "/include/python3.12", "python3.12")
    ctx.symlink(bindings_prefix + "/lib/python3.12/site-packages/nanobind", "nanobind")
    ctx.symlink(server_prefix + "/include", "boost")
    ctx.symlink(server_prefix + "/include/prometheus", "prometheus/include/prometheus")
    ctx.symlink(server_prefix + "/lib", "prometheus/lib")
    for folder in ["spirv", "vk_video", "vulkan"]:
        ctx.symlink(ctx.os.environ["TIERCEL_VULKAN_PREFIX"] + "/include/" + folder, folder + "/include/" + folder)
    for folder in ["include", "lib"]:
        ctx.symlink(ctx.os.environ["TIERCEL_TEXT_PREFIX"] + "/" + folder, "text/" + folder)
        ctx.symlink(ctx.os.environ["TIERCEL_CIPHERS_PREFIX"] + "/" + folder, "ciphers/" + folder)
    ctx.symlink(
        python_prefix + "/lib/python3.11/site-packages/onnx/onnx-ml.proto",
        "onnx/onnx-ml.proto",
    )
    ctx.symlink(ctx.attr._build_file, "BUILD")
    ctx.file("paths.bzl", "NATIVE_PREFIX = %r\n" % native_prefix)

deps_repository = repository_rule(
    implementation = _deps_repository,
    attrs = {"_build_file": attr.label(default = "//build_rules:deps.BUILD")},
    environ = [
        "TIERCEL_BINDINGS_PREFIX",
        "TIERCEL_CIPHERS_PREFIX",
        "TIERCEL_NATIVE_PREFIX",
        "TIERCEL_PYTHON_PREFIX",
        "TIERCEL_SERVER_PREFIX",
        "TIERCEL_VULKAN_PREFIX",
        "TIERCEL_TEXT_PREFIX",
    ],
    local = True,
)

def _arm64_repository(ctx):
    prefix = ctx.os.environ["TIERCEL_ARM64_PREFIX"]
    ctx.symlink(prefix + "/bin", "bin")
    if ctx.os.environ["TIERCEL_GOOGLETEST"]:
        ctx.symlink(ctx.os.environ["TIERCEL_GOOGLETEST"], "sources")
    ctx.symlink(ctx.attr._build_file, "BUILD")
    ctx.file("paths.bzl", "ARM64_PREFIX = %r\n" % prefix)

arm64_repository = repository_rule(
    implementation = _arm64_repository,
    attrs = {"_build_file": attr.label(default = "//build_rules:arm64.BUILD")},
    environ = ["TIERCEL_ARM64_PREFIX", "TIERCEL_GOOGLETEST"],
    local = True,
)

def _cuda_repository(ctx):
    prefix = ctx.os.environ.get("TIERCEL_CUDA_PREFIX", "")
    if prefix:
        ctx.symlink(prefix + "/bin", "bin")
        ctx.symlink(prefix + "/include", "include")
    ctx.symlink(ctx.attr._build_file, "BUILD")
    ctx.file("paths.bzl", "CUDA_PREFIX = %r\nNEEDS_CUDA = %r\n" % (
        prefix,
        [] if prefix else [str(Label("//build_rules:never"))],
    ))

cuda_repository = repository_rule(
    implementation = _cuda_repository,
    attrs = {"_build_file": attr.label(default = "//build_rules:cuda.BUILD")},
    environ = ["TIERCEL_CUDA_PREFIX"],
    local = True,
)
