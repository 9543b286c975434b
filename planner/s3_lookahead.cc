#include "planner/s3_lookahead.h"

#include "duckdb/parser/parser.hpp"

namespace bobbin {
namespace {

bool definesView(const string& statement) {
  for (const duckdb::SimplifiedToken& token : duckdb::Parser::Tokenize(statement)) {
    const string word = duckdb::StringUtil::Lower(statement.substr(token.start, std::string_view("temporary").size()));
    const auto begins = [&](const char* keyword) { return word.starts_with(keyword); };
    if (!std::ranges::any_of(std::array{"create", "or", "replace", "temp"}, begins)) return begins("view");
  }
  return false;
}

void addS3Literals(const string& statement, std::vector<string>& literals) {
  for (size_t quote = 0; (quote = statement.find("'s3://", quote)) != string::npos;) {
    ++quote;
    literals.push_back(statement.substr(quote, statement.find('\'', quote) - quote));
  }
}

}  // namespace

void S3Lookahead::before(size_t statement, JobFileSystem& files) {
  const bool isListed = statement == next_ && statement < end_;
  next_ = statement + 1;
  if (isListed) return;
  std::vector<string> patterns;
  for (end_ = statement; end_ < statements_.size();) {
    addS3Literals(statements_[end_], patterns);
    if (!definesView(statements_[end_++])) break;
  }
  files.listAhead(std::move(patterns));
}

}  // namespace bobbin
