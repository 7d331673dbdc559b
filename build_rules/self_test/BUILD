load("//build_rules:defs.bzl", "tiercel_embed", "tiercel_test")

tiercel_embed(
    name = "text",
    src = "text.txt",
    symbol = "kText",
)

tiercel_test(
    name = "embed_test",
    srcs = ["embed_test.cc"],
    deps = [":text"],
)
