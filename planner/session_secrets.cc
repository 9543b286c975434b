#include "planner/session_secrets.h"

#include <ranges>

#include "duckdb/parser/expression/constant_expression.hpp"
#include "duckdb/parser/parsed_data/create_secret_info.hpp"
#include "duckdb/parser/statement/create_statement.hpp"
#include "duckdb/parser/statement/drop_statement.hpp"
#include "engine/warnings.h"
#include "planner/lexical/secrets.h"

namespace bobbin {

bool SessionSecrets::apply(const duckdb::SQLStatement& statement) {
  using enum duckdb::OnCreateConflict;
  if (statement.type == duckdb::StatementType::DROP_STATEMENT) {
    const duckdb::DropInfo& info = *statement.Cast<duckdb::DropStatement>().info;
    if (info.type != duckdb::CatalogType::SECRET_ENTRY) return false;
    if (numbers_.erase(duckdb::StringUtil::Lower(info.name)) == 0 &&
        info.if_not_found != duckdb::OnEntryNotFound::RETURN_NULL)
      throw duckdb::InvalidInputException("Failed to remove non-existent secret with name '%s'", info.name);
  } else if (statement.type == duckdb::StatementType::CREATE_STATEMENT) {
    const duckdb::CreateInfo& created = *statement.Cast<duckdb::CreateStatement>().info;
    if (created.type != duckdb::CatalogType::SECRET_ENTRY) return false;
    const auto& info = created.Cast<duckdb::CreateSecretInfo>();
    if (numbers_.contains(info.name) && info.on_conflict == ERROR_ON_CONFLICT)
      throw duckdb::InvalidInputException("Temporary secret with name '%s' already exists!", info.name);
    if (numbers_.contains(info.name) && info.on_conflict == IGNORE_ON_CONFLICT) return true;
    if (info.persist_type == duckdb::SecretPersistType::PERSISTENT)
      warnUser("NO_EFFECT", "PERSISTENT has no effect: the secret " + info.name + " lasts until the job ends");
    const auto number = info.options.find(kHiddenOption);
    // Only the journal of an earlier release has a statement whose values were not taken out.
    if (number == info.options.end()) throw Error(ErrorKind::User, kSecretsLost);
    numbers_[info.name] = number->second->Cast<duckdb::ConstantExpression>().value.GetValue<uint32_t>();
  } else {
    return false;
  }
  const auto inForce = std::views::values(numbers_);
  storages_.useSecrets(values_, {inForce.begin(), inForce.end()});
  return true;
}

}  // namespace bobbin
