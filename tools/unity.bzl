"""Compiles a directory's sources together.

Most of a source's compile time goes to the templates in DuckDB's, KJ's and the standard headers. One translation unit
pays for them once. In return, private names must differ within a directory.
"""

# Tests run in moments either way, and take three times as long to compile when optimised.
TEST_COPTS = ["-O0", "-U_FORTIFY_SOURCE"]

def _join(name, srcs):
    by_directory = {}
    for src in srcs:
        by_directory.setdefault(src.rpartition("/")[0], []).append(native.package_name() + "/" + src)
    units = []
    for paths in by_directory.values():
        unit = "%s_%d" % (name, len(units))
        units.append(unit + ".unity.cc")
        native.genrule(name = unit, outs = units[-1:], cmd = """printf '#include "%%s"\\n' %s > $@""" % " ".join(paths))
    return units

def cc_unity_library(name, srcs, apart = [], **attributes):
    """A `cc_library` with one translation unit, `<name>_<n>.unity.cc`, for each directory of `srcs`.

    Args:
      name: the library's name.
      srcs: the .cc files.
      apart: those of `srcs` that need a translation unit of their own.
      **attributes: passed to `cc_library`.
    """
    joined = [src for src in srcs if src not in apart]
    native.cc_library(name = name, srcs = _join(name, joined) + apart, textual_hdrs = joined, **attributes)

def cc_unity_test(name, srcs, deps, **attributes):
    """A small `cc_test` of GoogleTest cases, with one translation unit for each directory of `srcs`.

    Args:
      name: the test's name.
      srcs: the .cc files.
      deps: what they use besides GoogleTest.
      **attributes: passed to `cc_test`.
    """
    native.cc_library(name = name + "_sources", testonly = True, textual_hdrs = srcs)
    native.cc_test(
        name = name,
        size = "small",
        srcs = _join(name, srcs),
        copts = TEST_COPTS,
        deps = deps + [name + "_sources", "@deps//:gtest_main"],
        **attributes
    )
