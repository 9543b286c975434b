"""Cap'n Proto code generation."""

def cc_capnp_library(name, srcs):
    """Compiles schema files, which may import each other, into a C++ library.

    Args:
      name: the library's name.
      srcs: the .capnp files.
    """
    headers = [src + ".h" for src in srcs]
    sources = [src + ".cc" for src in srcs]
    compile = (
        "$(execpath @deps//:bin/capnp) compile --no-standard-import -Iexternal/deps/include" +
        " -o$(execpath @deps//:bin/capnpc-c++):$(BINDIR) " +
        " ".join(["$(execpath %s)" % src for src in srcs])
    )
    native.genrule(
        name = name + "_gen",
        srcs = srcs + ["@deps//:include/capnp/c++.capnp"],
        outs = headers + sources,
        tools = ["@deps//:bin/capnp", "@deps//:bin/capnpc-c++"],
        cmd = " && ".join([compile] + ["mv $(RULEDIR)/{0}.c++ $(RULEDIR)/{0}.cc".format(src) for src in srcs]),
    )
    native.cc_library(name = name, srcs = sources, hdrs = headers, deps = ["@deps//:capnp"])
