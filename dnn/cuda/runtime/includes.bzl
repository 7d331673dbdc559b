"""Embeds the device code that NVRTC compiles at run time."""

_COMMAND = """(
echo '#pragma once'
echo '#include "dnn/cuda/runtime/nvrtc.h"'
echo 'inline constexpr tiercel::cuda::Include {symbol}[] = {{'
for file in $(SRCS); do
  printf '{{"%s", R"embedded(' $$file; cat $$file; echo ')embedded"}},'
done
echo '}};'
) > $@"""

def nvrtc_includes(name, srcs, symbol):
    """A library whose header `NAME.h` lists files for `Catalog::includes`.

    Args:
      name: The library's name.
      srcs: The files, which generated kernels include by their paths from the checkout's root.
      symbol: The array's name.
    """
    native.genrule(
        name = name + "_text",
        srcs = srcs,
        outs = [name + ".h"],
        cmd = _COMMAND.format(symbol = symbol),
    )
    native.cc_library(name = name, hdrs = [name + ".h"], deps = ["//dnn/cuda/runtime"])
