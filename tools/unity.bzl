"""Compiles a directory's sources together.

Most of a source's compile time goes to the templates in DuckDB's, KJ's and the standard headers. One translation unit
pays for them once. In return, private names must differ within a directory.
"""

def cc_unity_library(name, srcs, apart = [], **attributes):
    """A `cc_library` with one translation unit, `<name>_<n>.unity.cc`, for each directory of `srcs`.

    Args:
      name: the library's name.
      srcs: the .cc files.
      apart: those of `srcs` that need a translation unit of their own.
      **attributes: passed to `cc_library`.
    """
    joined = [src for src in srcs if src not in apart]
    by_directory = {}
    for src in joined:
        by_directory.setdefault(src.rpartition("/")[0], []).append(native.package_name() + "/" + src)
    units = []
    for paths in by_directory.values():
        unit = "%s_%d" % (name, len(units))
        units.append(unit + ".unity.cc")
        native.genrule(name = unit, outs = units[-1:], cmd = """printf '#include "%%s"\\n' %s > $@""" % " ".join(paths))
    native.cc_library(name = name, srcs = units + apart, textual_hdrs = joined, **attributes)
