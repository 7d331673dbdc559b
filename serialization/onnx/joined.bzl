"""Compiles many small sources as a few, since each spends most of its time on the same headers."""

def joined_sources(name, srcs, parts):
    """Makes sources that only include `srcs`, whose file-local names must therefore all differ.

    Args:
      name: begins the names of the new sources.
      srcs: this package's sources. The library lists them as `textual_hdrs`.
      parts: how many sources to make.

    Returns:
      The new sources.
    """
    outs = []
    for part in range(parts):
        members = srcs[len(srcs) * part // parts:len(srcs) * (part + 1) // parts]
        lines = ["'#include \"%s/%s\"  // NOLINT'" % (native.package_name(), src) for src in members]
        outs.append("%s_%d_joined.cc" % (name, part))
        native.genrule(
            name = "%s_%d" % (name, part),
            outs = outs[-1:],
            cmd = "printf '%%s\\n' %s >$@" % " ".join(lines),
        )
    return outs
