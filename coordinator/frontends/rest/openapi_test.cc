#include <gtest/gtest.h>

#include "common/text.h"
#include "coordinator/frontends/rest/openapi_text.h"
#include "coordinator/frontends/rest/rest_api.h"

namespace bobbin {
namespace {

TEST(OpenApi, DescribesExactlyTheRoutes) {
  std::set<std::pair<std::string, std::string>> served;
  for (const Route& route : allRoutes()) served.emplace(route.path, toLower(route.method));
  std::set<std::pair<std::string, std::string>> described;
  const Json description = Json::parse(kOpenApiText);
  for (const auto& [path, methods] : description["paths"].items()) {
    for (const auto& [method, operation] : methods.items()) described.emplace(path, method);
  }
  EXPECT_EQ(described, served);
}

}  // namespace
}  // namespace bobbin
