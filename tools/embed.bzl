"""Builds a text file into the program."""

def cc_embedded_text(name, src, constant):
    """Makes `<name>.h`, which defines `bobbin::<constant>` as the text of `src`.

    Args:
      name: the library's name.
      src: the file.
      constant: the name of the `std::string_view`.
    """
    native.genrule(
        name = name + "_header",
        srcs = [src],
        outs = [name + ".h"],
        cmd = """{
  printf '#pragma once\\n#include <string_view>\\nnamespace bobbin {\\nconstexpr std::string_view %s = R"embedded('
  cat $<
  printf ')embedded";\\n}\\n'
} > $@""" % constant,
    )
    native.cc_library(name = name, hdrs = [name + ".h"])
