#include "engine/errors.h"

#include <gtest/gtest.h>

#include "common/invariant.h"

namespace bobbin {
namespace {

/// What is left of an exception that was thrown inside a query.
Failure afterDuckDb(const std::function<void()>& raise) {
  try {
    try {
      raise();
    } catch (const std::exception& error) {
      duckdb::ErrorData(error).Throw();
    }
  } catch (const std::exception& error) {
    return failureOf(error, "");
  }
  throw std::logic_error("nothing was thrown");
}

TEST(EngineErrors, ABrokenInvariantIsNotBlamedOnTheUser) {
  EXPECT_EQ(afterDuckDb([] { invariant(false, "this holds"); }).kind, ErrorKind::Internal);
  EXPECT_EQ(afterDuckDb([] { throw duckdb::InvalidInputException("a bug in Bobbin"); }).kind, ErrorKind::User);
}

TEST(EngineErrors, ALostOutputKeepsItsKindAndProducer) {
  const Failure lost{ErrorKind::OutputLost, "gone", AttemptId{"job", 1, 2, 3}};
  const Failure failure = afterDuckDb([&] { throwThroughDuckDb(lost); });
  EXPECT_EQ(failure.kind, lost.kind);
  EXPECT_EQ(failure.message, lost.message);
  EXPECT_TRUE(failure.producer == lost.producer);
}

}  // namespace
}  // namespace bobbin
