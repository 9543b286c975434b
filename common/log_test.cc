#include "common/log.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace bobbin::log {
namespace {

using testing::EndsWith;

std::string outputOf(Throttle& throttle) {
  testing::internal::CaptureStderr();
  throttle.warn("knock", {{"who", "stranger"}});
  return testing::internal::GetCapturedStderr();
}

TEST(Throttle, WritesOneLineInAPeriod) {
  Throttle throttle(std::chrono::hours(1));
  EXPECT_THAT(outputOf(throttle), EndsWith("level=warn msg=knock who=stranger\n"));
  EXPECT_EQ(outputOf(throttle), "");
}

TEST(Throttle, CountsWhatItLeftOut) {
  Throttle throttle(std::chrono::milliseconds(20));
  outputOf(throttle);
  std::string line;
  int leftOut = 0;
  while (leftOut == 0) {
    while ((line = outputOf(throttle)).empty()) ++leftOut;
  }
  EXPECT_THAT(line, EndsWith(fmt::format(" left_out={}\n", leftOut)));
}

}  // namespace
}  // namespace bobbin::log
