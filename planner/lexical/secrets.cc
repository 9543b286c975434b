#include "planner/lexical/secrets.h"

#include <fmt/format.h>

#include <set>

#include "common/error.h"
#include "common/text.h"
#include "duckdb/parser/expression/list.hpp"
#include "duckdb/parser/keyword_helper.hpp"
#include "duckdb/parser/parsed_data/create_secret_info.hpp"
#include "duckdb/parser/parser.hpp"
#include "duckdb/parser/statement/create_statement.hpp"
#include "planner/lexical/parameters.h"

namespace bobbin {
namespace {

using duckdb::CreateSecretInfo;
using duckdb::ExpressionClass;
using duckdb::ParsedExpression;

/// The coordinator parses these itself.
constexpr size_t kLongestSecretStatement = 16 * kKiB;

std::string literalOf(const ParsedExpression& value, const std::string& option) {
  if (value.expression_class == ExpressionClass::CONSTANT)
    return value.Cast<duckdb::ConstantExpression>().value.ToString();
  if (value.expression_class == ExpressionClass::COLUMN_REF) return value.Cast<duckdb::ColumnRefExpression>().GetName();
  // As `true` and `false` are parsed.
  if (value.expression_class == ExpressionClass::CAST)
    return literalOf(*value.Cast<duckdb::CastExpression>().child, option);
  throw UsageError(fmt::format("in CREATE SECRET, the value of {} must be a literal or a $parameter", option));
}

std::vector<std::string> scopesOf(const CreateSecretInfo& info) {
  if (!info.scope) return {"s3://"};
  if (info.scope->expression_class != ExpressionClass::FUNCTION) return {literalOf(*info.scope, "scope")};
  const auto& list = info.scope->Cast<duckdb::FunctionExpression>();
  if (list.function_name != "list_value" && list.function_name != "row") return {literalOf(list, "scope")};
  std::vector<std::string> scopes;
  for (const auto& scope : list.children) scopes.push_back(literalOf(*scope, "scope"));
  return scopes;
}

S3Secret s3SecretOf(const CreateSecretInfo& info) {
  StringMap options;
  for (const auto& [name, value] : info.options) options[name] = literalOf(*value, name);
  const auto take = [&](const std::string& name) {
    const auto option = options.extract(name);
    return option ? option.mapped() : "";
  };
  const std::string provider = info.provider ? toLower(literalOf(*info.provider, "provider")) : "config";
  if (provider != "config" && provider != "credential_chain")
    throw UsageError("in CREATE SECRET, the PROVIDER must be config or credential_chain");
  S3Secret secret{scopesOf(info),
                  {take("endpoint"), take("region")},
                  toLower(take("url_style")) == "path",
                  false,
                  take("key_id"),
                  take("secret"),
                  take("session_token")};
  secret.usesDaemonsKeys = provider == "credential_chain" && secret.keyId.empty();
  const bool usesTls = !std::set<std::string>{"f", "false", "0"}.contains(toLower(take("use_ssl")));
  std::string& endpoint = secret.place.endpoint;
  if (!endpoint.empty() && endpoint.find("://") == std::string::npos)
    endpoint.insert(0, usesTls ? "https://" : "http://");
  for (const char* harmless : {"chain", "refresh", "url_compatibility_mode", "validation"}) take(harmless);
  if (options.empty()) return secret;
  // Its name is not shown, since it may be a value that lacks one.
  throw UsageError(
      "CREATE SECRET has an option that Bobbin lacks; it takes KEY_ID, SECRET, SESSION_TOKEN, REGION, "
      "ENDPOINT, URL_STYLE, USE_SSL, SCOPE and PROVIDER");
}

/// Returns what is to stand in the statement's place.
std::string takeSecret(const std::string& statement, JobSpec& spec) {
  if (statement.size() > kLongestSecretStatement)
    throw UsageError("CREATE SECRET is over the limit of " + formatBytes(kLongestSecretStatement));
  duckdb::Parser parser;
  try {
    parser.ParseQuery(bindParameters(statement, spec.params));
  } catch (const Error& error) {
    throw UsageError(error.what());
  } catch (const std::exception&) {
    throw UsageError(
        "CREATE SECRET has a syntax error, which is not shown since it could hold a value. Write "
        "CREATE SECRET name (TYPE s3, KEY_ID '...', SECRET '...');");
  }
  const auto& info = parser.statements.at(0)->Cast<duckdb::CreateStatement>().info->Cast<CreateSecretInfo>();
  const std::string type = toLower(literalOf(*info.type, "type"));
  spec.secrets.push_back(type == "s3" ? s3SecretOf(info) : S3Secret());
  return fmt::format("CREATE {}{}SECRET {}{} (TYPE {}, {} {})",
                     info.on_conflict == duckdb::OnCreateConflict::REPLACE_ON_CONFLICT ? "OR REPLACE " : "",
                     info.persist_type == duckdb::SecretPersistType::PERSISTENT ? "PERSISTENT " : "",
                     info.on_conflict == duckdb::OnCreateConflict::IGNORE_ON_CONFLICT ? "IF NOT EXISTS " : "",
                     duckdb::KeywordHelper::WriteOptionallyQuoted(info.name), duckdb::KeywordHelper::WriteQuoted(type),
                     kHiddenOption, spec.secrets.size() - 1);
}

/// A script's tokens, as words in lower case.
class Words {
 public:
  explicit Words(const std::string& sql) : sql_(sql), tokens_(duckdb::Parser::Tokenize(sql)) {}

  size_t size() const { return tokens_.size(); }
  size_t positionOf(size_t token) const { return token < size() ? tokens_[token].start : sql_.size(); }

  std::string operator[](size_t token) const {
    const auto first = sql_.begin() + static_cast<ptrdiff_t>(positionOf(token));
    const auto isLetter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    return toLower(std::string(first, std::find_if_not(first, sql_.end(), isLetter)));
  }

  size_t skip(size_t token, const std::set<std::string>& words) const {
    while (words.contains((*this)[token])) ++token;
    return token;
  }

  size_t semicolonAfter(size_t token) const {
    while (token < size() && sql_[positionOf(token)] != ';') ++token;
    return token;
  }

 private:
  const std::string& sql_;
  const std::vector<duckdb::SimplifiedToken> tokens_;
};

}  // namespace

void hideSecrets(JobSpec& spec) {
  const std::string lower = toLower(spec.sql);
  if (lower.find("secret") == std::string::npos && lower.find("s3_") == std::string::npos) return;
  const std::vector<std::string> neverUsed = unusedParameters(spec);
  const Words words(spec.sql);
  std::string hidden;
  size_t copied = 0;
  // A statement need not begin where it should: a script with a syntax error is stored too.
  for (size_t token = 0; token < words.size(); ++token) {
    const std::string word = words[token];
    if (word != "create" && word != "set" && word != "pragma") continue;
    const std::string subject =
        words[words.skip(token + 1, {"or", "replace", "temp", "temporary", "persistent", "global", "session"})];
    const bool startsStatement = token == 0 || words.semicolonAfter(token - 1) == token - 1;
    const bool setsKey =
        word != "create" && startsStatement &&
        (subject == "s3_access_key_id" || subject == "s3_secret_access_key" || subject == "s3_session_token");
    if (!setsKey && (word != "create" || subject != "secret")) continue;
    const size_t begin = words.positionOf(token);
    token = words.semicolonAfter(token);
    const std::string statement = spec.sql.substr(begin, words.positionOf(token) - begin);
    hidden += spec.sql.substr(copied, begin - copied);
    hidden += setsKey ? fmt::format("SET {} = '{}'", subject, kHiddenOption) : takeSecret(statement, spec);
    // Later lines keep their numbers.
    hidden.append(std::ranges::count(statement, '\n'), '\n');
    copied = words.positionOf(token);
  }
  spec.sql = hidden + spec.sql.substr(copied);
  for (const std::string& name : unusedParameters(spec)) {
    if (std::ranges::count(neverUsed, name) == 0) spec.params.erase(name);
  }
}

}  // namespace bobbin
