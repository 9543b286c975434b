#include <gmock/gmock.h>

#include "tables/iceberg/pruning.h"

namespace bobbin::iceberg {
namespace {

using TypeKind = Type::Kind;

Datum whole(int64_t value) { return __int128{value}; }

int64_t transformed(const char* name, const Type& type, const Datum& value) {
  return static_cast<int64_t>(std::get<__int128>(Transform::named(name).apply(type, value)));
}

TEST(Transform, HashesAsTheSpecificationsExamples) {
  constexpr const char* kWholeHash = "bucket[2147483647]";
  EXPECT_EQ(transformed(kWholeHash, {TypeKind::Int}, whole(34)), 2017239379);
  EXPECT_EQ(transformed(kWholeHash, {TypeKind::Decimal, 4, 2}, whole(1420)), -500754589 & INT32_MAX);
  EXPECT_EQ(transformed(kWholeHash, {TypeKind::Date}, whole(17486)), -653330422 & INT32_MAX);
  EXPECT_EQ(transformed(kWholeHash, {TypeKind::String}, "iceberg"), 1210000089);
}

TEST(Transform, RoundsDownBeforeZero) {
  for (const char* name : {"year", "month", "day", "hour"})
    EXPECT_EQ(transformed(name, {TypeKind::Timestamp}, whole(-1)), -1);
  EXPECT_EQ(transformed("truncate[10]", {TypeKind::Int}, whole(-1)), -10);
  EXPECT_EQ(transformed("year", {TypeKind::Date}, whole(146'097 * 1000)), 400'000);
}

TEST(Datum, SurvivesAsABoundAndInAPartitionsKey) {
  for (const int64_t value : {0L, -1L, 127L, 128L, -128L, -129L, INT64_MIN, INT64_MAX}) {
    for (const Type& type : {Type{TypeKind::Long}, Type{TypeKind::Decimal, 38}})
      EXPECT_TRUE(datumFromBytes(type, bytesOfDatum(type, whole(value))) == whole(value));
  }
  const std::vector<Datum> partition{Datum(), "", "x/=", -0.5, whole(-3)};
  EXPECT_TRUE(partitionFromKey(partitionKeyOf(partition)) == partition);
}

TEST(Pruner, AllowsForNanAndNullThatTheBoundsLeaveOut) {
  const Type real{TypeKind::Double};
  const Metadata table = Metadata::ofNewTable("/t", {.fields = {{1, "x", real}}}, 1);
  DataFile file{
      .stats = {{.field = 1, .values = 9, .lower = bytesOfDatum(real, 1.0), .upper = bytesOfDatum(real, 2.0)}}};
  const Pruner large(table, {Predicate::Test::Greater, 1, 5.0});
  const Pruner small(table, {Predicate::Test::Less, 1, 5.0});
  EXPECT_TRUE(large.mayMatch(file));
  file.stats[0].nans = 0;
  EXPECT_FALSE(large.mayMatch(file));
  EXPECT_FALSE(small.allRowsMatch(file));
  file.stats[0].nulls = 0;
  EXPECT_TRUE(small.allRowsMatch(file));
}

}  // namespace
}  // namespace bobbin::iceberg
