#include "planner/lexical/secrets.h"

#include <gmock/gmock.h>

#include "common/error.h"
#include "planner/lexical/parameters.h"

namespace bobbin {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

TEST(Secrets, ValuesMoveOutOfTheScriptAndItsParameters) {
  JobSpec spec{.sql =
                   "SELECT 1;\ncreate or replace secret s (TYPE S3, KEY_ID id1,\nSECRET $key, USE_SSL false, "
                   "ENDPOINT 'host:1', SCOPE ['s3://a', $place]); FROM $place",
               .params = {{"key", "it's"}, {"place", "s3://b"}}};
  hideSecrets(spec);
  EXPECT_EQ(spec.sql, "SELECT 1;\nCREATE OR REPLACE SECRET s (TYPE 's3', hidden 0)\n; FROM $place");
  EXPECT_EQ(spec.params, (StringMap{{"place", "s3://b"}}));
  EXPECT_THAT(
      spec.secrets,
      ElementsAre(S3Secret{.scopes = {"s3://a", "s3://b"}, .place = {"http://host:1"}, .keyId = "id1", .key = "it's"}));
}

TEST(Secrets, NoMistakeShowsAValue) {
  for (const char* sql :
       {"CREATE SECRET (TYPE s3, SECRET 'hunter2'", "CREATE SECRET (TYPE s3 SECRET 'hunter2')",
        "CREATE SECRET (TYPE s3, SECRET 'hunter2)", "CREATE SECRET (SECRET 'hunter2')",
        "CREATE SECRET (TYPE s3, hunter2)", "CREATE SECRET (TYPE s3, SECRET upper('hunter2'))",
        "SELECT 1 CREATE SECRET (TYPE s3, SECRET 'hunter2')",
        "CREATE /* a */ PERSISTENT SECRET (TYPE postgres, PASSWORD $$hunter2$$)",
        "SET s3_secret_access_key = 'hunter2'", "EXPLAIN CREATE SECRET (TYPE s3, SECRET \"hunter2\")"}) {
    JobSpec spec{.sql = sql};
    try {
      hideSecrets(spec);
      EXPECT_THAT(spec.toJson(), Not(HasSubstr("hunter2")));
    } catch (const UsageError& error) {
      EXPECT_THAT(error.what(), Not(HasSubstr("hunter2")));
    }
  }
}

TEST(Secrets, OtherUsesOfTheWordAreLeftAlone) {
  const std::string sql =
      "CREATE TABLE secret (s3_session_token TEXT); -- create secret\n"
      "UPDATE secret SET s3_session_token = 'create secret (x)'";
  JobSpec spec{.sql = sql};
  hideSecrets(spec);
  EXPECT_EQ(spec.sql, sql);
}

TEST(Parameters, OneThatIsOnlyInTextOrACommentIsUnused) {
  const JobSpec spec{.sql = "SELECT $Day, '$a' -- $b", .params = {{"a", ""}, {"b", ""}, {"day", ""}}};
  EXPECT_THAT(unusedParameters(spec), ElementsAre("a", "b"));
}

}  // namespace
}  // namespace bobbin
