#include "planner/lexical/parameters.h"

#include <fmt/format.h>

#include <set>

#include "common/error.h"
#include "common/text.h"
#include "duckdb/parser/keyword_helper.hpp"
#include "duckdb/parser/parser.hpp"

namespace bobbin {
namespace {

struct ParameterUse {
  /// Of the `$`.
  size_t position = 0;
  std::string name;
  bool followsString = false;
  bool isInPrepare = false;
};

bool isNameCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || static_cast<unsigned char>(c) >= 0x80;
}

std::vector<ParameterUse> parameterUses(const std::string& sql) {
  constexpr std::string_view kPrepare = "prepare";
  std::vector<ParameterUse> uses;
  if (sql.find('$') == std::string::npos) return uses;
  bool followsString = false;
  bool startsStatement = true;
  bool isInPrepare = false;
  for (const duckdb::SimplifiedToken& token : duckdb::Parser::Tokenize(sql)) {
    if (std::exchange(startsStatement, sql[token.start] == ';'))
      isInPrepare = toLower(sql.substr(token.start, kPrepare.size())) == kPrepare;
    const bool isString = token.type == duckdb::SimplifiedTokenType::SIMPLIFIED_TOKEN_STRING_CONSTANT;
    if (!isString && sql[token.start] == '$') {
      const auto first = sql.begin() + static_cast<ptrdiff_t>(token.start) + 1;
      std::string name(first, std::find_if_not(first, sql.end(), isNameCharacter));
      if (!name.empty()) uses.push_back({token.start, std::move(name), followsString, isInPrepare});
    }
    followsString = isString;
  }
  return uses;
}

}  // namespace

std::string bindParameters(const std::string& sql, const StringMap& parameters) {
  std::string bound;
  size_t copied = 0;
  for (const ParameterUse& use : parameterUses(sql)) {
    const auto given =
        std::ranges::find_if(parameters, [&](const auto& entry) { return toLower(entry.first) == toLower(use.name); });
    if (given == parameters.end() && use.isInPrepare) continue;
    if (given == parameters.end()) {
      throw Error(ErrorKind::User,
                  fmt::format("the script uses ${0}, which has no value; pass --param {0}=VALUE", use.name));
    }
    // Joined to an E'...' before it, the value's backslashes would become escapes.
    bound += sql.substr(copied, use.position - copied) + (use.followsString ? "/**/" : "") +
             duckdb::KeywordHelper::WriteQuoted(given->second, '\'');
    copied = use.position + 1 + use.name.size();
  }
  return bound + sql.substr(copied);
}

std::vector<std::string> unusedParameters(const JobSpec& spec) {
  std::vector<std::string> unused;
  if (spec.params.empty()) return unused;
  std::set<std::string> used;
  for (const ParameterUse& use : parameterUses(spec.sql)) used.insert(toLower(use.name));
  for (const auto& [name, value] : spec.params) {
    if (!used.contains(toLower(name))) unused.push_back(name);
  }
  return unused;
}

}  // namespace bobbin
