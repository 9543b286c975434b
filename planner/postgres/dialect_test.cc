#include "planner/postgres/dialect.h"

#include <gtest/gtest.h>

#include "planner/postgres/values.h"

namespace bobbin::postgres {
namespace {

Translation translate(const string& sql, bool readsCatalog, std::vector<ClientValue>& arguments) {
  const auto never = [](const string&) { return false; };
  return {sql, Tokens(sql), {readsCatalog, never, never}, arguments};
}

/// Without its blanks.
string translated(const string& sql, bool readsCatalog = false) {
  std::vector<ClientValue> none;
  string text = translate(sql, readsCatalog, none).sql();
  std::erase(text, ' ');
  return text;
}

TEST(Dialect, LeavesTextAndDuckDbsOwnFormsAlone) {
  for (const char* sql :
       {"'pg_catalog.x'", "a~'b'", R"('\x00\x01'::bytea)", "'{a:1}'::STRUCT(a)", "public.a", "'[1]'::INT[]"})
    EXPECT_EQ(translated(sql), sql);
}

TEST(Dialect, PutsDriversFormsInDuckDbsWords) {
  EXPECT_EQ(translated("x::pg_catalog.regtype COLLATE pg_catalog.default"), "x::regtype");
  EXPECT_EQ(translated(R"('\x0041'::bytea)"), R"('\x00A'::bytea)");
  EXPECT_EQ(translated(R"('{"it''s",NULL}'::text[])"), "(['it''s',NULL])::text[]");
  EXPECT_EQ(translated("FROM public.t"), "FROMmain.t");
  EXPECT_EQ(translated("SELECT unnest(l) u FROM t, generate_series(1, 2) s", true),
            "SELECTunnest(l)uFROMt,generate_series(1,2)s(s)");
}

TEST(Dialect, KeepsAnArraysElementsOutOfTheSql) {
  std::vector<ClientValue> arguments{{.isNull = false, .bytes = R"({"');--",NULL})"}};
  EXPECT_EQ(translate("a= ANY($1)", false, arguments).sql(), "a IN ($2, NULL) ");
  EXPECT_EQ(arguments.at(1).bytes, "');--");
}

TEST(Dialect, TracesAPositionBack) {
  std::vector<ClientValue> none;
  const string sql = "SELECT pg_catalog.abs(1), nope";
  const Translation translation = translate(sql, false, none);
  EXPECT_EQ(translation.originOf(translation.sql().find("nope")), sql.find("nope"));
}

TEST(ClientValues, AnArrayIsReadWholeOrNotAtAll) {
  using Elements = std::vector<std::optional<string>>;
  EXPECT_EQ(splitArray(R"( { a b , "NULL",null,"\"" } )"), (Elements{"a b", "NULL", std::nullopt, "\""}));
  for (const char* text : {"{{1}}", "{1,}", "{,}", R"({"a})", R"({"a": 1})", "1"})
    EXPECT_FALSE(splitArray(text)) << text;
}

}  // namespace
}  // namespace bobbin::postgres
