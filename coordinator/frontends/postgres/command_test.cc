#include "coordinator/frontends/postgres/command.h"

#include <gtest/gtest.h>

namespace bobbin::postgres {
namespace {

template <typename Kind>
Kind parsedAs(const std::string& sql) {
  return std::get<Kind>(parseCommands(sql).at(0).what);
}

TEST(Commands, AreCutOnlyAtSemicolonsOfTheirOwn) {
  const std::vector<Command> commands =
      parseCommands(";SELECT ';', $$;$$ AS \";\" /* ; */; -- ;\n FROM t WHERE a = $2;; -- end");
  ASSERT_EQ(commands.size(), 2U);
  EXPECT_EQ(std::get<Sql>(commands[1].what).text, "FROM t WHERE a = $2");
  EXPECT_EQ(commands[1].parameters, 2U);
}

TEST(Commands, LeaveWhatDuckDbHasToThePlanner) {
  for (const char* sql :
       {"SET threads = 1", "SET VARIABLE x = 1", "COPY t TO 'stdout'", "RESET search_path", "(FROM t)", "/* open"})
    EXPECT_EQ(parsedAs<Sql>(sql).text, sql);
}

TEST(Commands, ReadBothSpellingsOfCopysOptions) {
  for (const char* options :
       {"WITH CSV HEADER DELIMITER AS E'\\t' NULL 'nil'", "(FORMAT 'CSV', HEADER, DELIMITER '\t', NULL 'nil')"}) {
    const auto copy = parsedAs<CopyCommand>(std::string("COPY s.\"T\" (a, b) FROM STDIN ") + options);
    EXPECT_EQ(copy.target, "s.\"T\" (a, b) ");
    EXPECT_EQ(copy.options.format, CopyOptions::Format::Csv);
    EXPECT_TRUE(copy.options.hasHeader);
    EXPECT_EQ(copy.options.delimiter + copy.options.null, "\tnil");
  }
  EXPECT_THROW(parseCommands("COPY t FROM STDIN (FORMAT csv, FORCE_NULL (a))"), SqlError);
}

TEST(Commands, TellACursorFromADirectionOfItsName) {
  EXPECT_EQ(parsedAs<FetchCommand>("FETCH next").cursor, "next");
  EXPECT_EQ(parsedAs<FetchCommand>("MOVE BACKWARD 3 IN \"C\"").count, -3);
  EXPECT_EQ(parsedAs<TransactionCommand>("ROLLBACK TO savepoint").savepoint, "savepoint");
}

}  // namespace
}  // namespace bobbin::postgres
