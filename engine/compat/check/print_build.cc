// Writes expected_build.h, while Bobbin is built.

#include <cstdio>

#include "engine/compat/check/loaded_library.h"

int main() {
  std::printf("#pragma once\n\nnamespace bobbin {\nconstexpr const char* kExpectedDuckDbBuild = \"%s\";\n}\n",
              bobbin::loadedDuckDbBuild().c_str());
}
