#include "planner/statement_kinds.h"

#include <fmt/format.h>

#include "duckdb/catalog/catalog.hpp"
#include "duckdb/catalog/catalog_entry/pragma_function_catalog_entry.hpp"
#include "duckdb/main/client_data.hpp"
#include "duckdb/main/config.hpp"
#include "duckdb/main/prepared_statement_data.hpp"
#include "duckdb/parser/expression/function_expression.hpp"
#include "duckdb/parser/parsed_data/create_secret_info.hpp"
#include "duckdb/parser/statement/list.hpp"
#include "duckdb/parser/statement/merge_into_statement.hpp"
#include "engine/warnings.h"
#include "planner/query_settings.h"

namespace bobbin {

using duckdb::SQLStatement;
using duckdb::StatementType;
using duckdb::StringUtil;

namespace {

using NameSet = duckdb::case_insensitive_set_t;

/// The PRAGMAs that stand for a query.
bool informs(const string& pragma) {
  static const NameSet kInforming = {"collations",
                                     "database_list",
                                     "database_size",
                                     "extension_versions",
                                     "functions",
                                     "metadata_info",
                                     "platform",
                                     "show",
                                     "show_databases",
                                     "show_tables",
                                     "show_tables_expanded",
                                     "storage_info",
                                     "table_info",
                                     "user_agent",
                                     "version",
                                     "json_execute_serialized_sql"};
  return kInforming.contains(pragma);
}

bool isBuiltIn(const string& extension) {
  static const NameSet kBuiltIn = {"aws", "core_functions", "httpfs", "icu", "jemalloc", "json", "parquet", "s3"};
  return kBuiltIn.contains(extension);
}

/// To ignore one of these would leave a script less confined than it believes.
bool confines(const string& setting) {
  static const NameSet kConfining = {"access_mode",          "allowed_directories",    "allowed_paths",
                                     "disabled_filesystems", "enable_external_access", "lock_configuration"};
  return kConfining.contains(setting);
}

/// Those of httpfs, which is not there to list them.
bool tunesHttp(const string& setting) {
  static const NameSet kOthers = {"enable_server_cert_verification", "force_download", "s3_uploader_max_filesize",
                                  "s3_uploader_max_parts_per_file", "s3_uploader_thread_limit"};
  return kOthers.contains(setting) || StringUtil::Lower(setting).starts_with("http_");
}

std::optional<Unsupported> unsupportedInSet(ClientContext& context, const duckdb::SetStatement& set) {
  if (set.scope == duckdb::SetScope::VARIABLE || changesMeaning(set.name) || tunesHttp(set.name)) return std::nullopt;
  const string what = "SET " + set.name;
  if (confines(set.name)) return Unsupported{what, "The cluster's allowed_paths says what a job may touch."};
  if (StringUtil::Lower(set.name).starts_with("s3_")) return Unsupported{what, "Use CREATE SECRET (TYPE s3, ...)."};
  if (StringUtil::CIEquals(set.name, "home_directory")) return Unsupported{what, "Write paths in full."};
  const bool isKnown = duckdb::DBConfig::GetOptionByName(set.name) ||
                       duckdb::DBConfig::GetConfig(context).extension_parameters.contains(set.name);
  if (!isKnown) throw duckdb::Catalog::UnrecognizedConfigurationError(context, set.name);
  return std::nullopt;
}

std::optional<Unsupported> unsupportedInPragma(ClientContext& context, const string& name) {
  if (StringUtil::CIEquals(name, "import_database") || StringUtil::CIEquals(name, "copy_database"))
    return Unsupported{"IMPORT DATABASE", "Use CREATE TABLE ... AS FROM 'file' for each table."};
  if (StringUtil::CIEquals(name, "add_parquet_key"))
    return Unsupported{"encrypted Parquet", "Decrypt the files in DuckDB, and let the storage encrypt them."};
  duckdb::Catalog::GetEntry<duckdb::PragmaFunctionCatalogEntry>(context, INVALID_CATALOG, DEFAULT_SCHEMA, name);
  return std::nullopt;
}

bool isCheckpoint(const duckdb::CallStatement& call) {
  if (call.function->type != ExpressionType::FUNCTION) return false;
  const string& name = call.function->Cast<duckdb::FunctionExpression>().function_name;
  return name == "checkpoint" || name == "force_checkpoint";
}

}  // namespace

std::optional<Unsupported> unsupportedIn(ClientContext& context, const SQLStatement& statement) {
  switch (statement.type) {
    case StatementType::CREATE_STATEMENT: {
      const duckdb::CreateInfo& info = *statement.Cast<duckdb::CreateStatement>().info;
      if (info.type != duckdb::CatalogType::SECRET_ENTRY) break;
      if (info.Cast<duckdb::CreateSecretInfo>().type->ToString() == "'s3'") break;
      return Unsupported{"a secret of any TYPE but s3", "Reach other object stores by s3:// paths and an ENDPOINT."};
    }
    case StatementType::SET_STATEMENT:
      return unsupportedInSet(context, statement.Cast<duckdb::SetStatement>());
    case StatementType::PRAGMA_STATEMENT:
      return unsupportedInPragma(context, statement.Cast<duckdb::PragmaStatement>().info->name);
    case StatementType::PREPARE_STATEMENT:
      return unsupportedIn(context, *statement.Cast<duckdb::PrepareStatement>().statement);
    case StatementType::EXPLAIN_STATEMENT: {
      const auto& explain = statement.Cast<duckdb::ExplainStatement>();
      if (explain.explain_format > duckdb::ExplainFormat::TEXT)
        return Unsupported{"that FORMAT of EXPLAIN", "Leave it out, or use `bobbin explain --json`."};
      return unsupportedIn(context, *explain.stmt);
    }
    case StatementType::LOAD_STATEMENT: {
      const string& name = statement.Cast<duckdb::LoadStatement>().info->filename;
      if (isBuiltIn(name)) break;
      return Unsupported{"INSTALL or LOAD of the extension " + name,
                         "Parquet, JSON, ICU and S3 are built in; do the rest in DuckDB, and exchange files with it."};
    }
    case StatementType::ATTACH_STATEMENT: {
      const duckdb::AttachInfo& info = *statement.Cast<duckdb::AttachStatement>().info;
      if ((info.path.empty() || info.path == ":memory:") && info.parsed_options.empty()) break;
      return Unsupported{"ATTACH of anything but ':memory:'", "Export its tables as Parquet, and read those files."};
    }
    case StatementType::EXPORT_STATEMENT:
      return Unsupported{"EXPORT DATABASE", "Use COPY ... TO for each table."};
    case StatementType::COPY_DATABASE_STATEMENT:
      return Unsupported{"COPY FROM DATABASE", "Use CREATE TABLE ... AS for each table."};
    default:
      break;
  }
  return std::nullopt;
}

bool hasNoEffect(const SQLStatement& statement) {
  switch (statement.type) {
    case StatementType::SET_STATEMENT: {
      const auto& set = statement.Cast<duckdb::SetStatement>();
      return set.scope != duckdb::SetScope::VARIABLE && !changesMeaning(set.name);
    }
    case StatementType::PRAGMA_STATEMENT:
      return !informs(statement.Cast<duckdb::PragmaStatement>().info->name);
    case StatementType::CALL_STATEMENT:
      return isCheckpoint(statement.Cast<duckdb::CallStatement>());
    case StatementType::LOAD_STATEMENT:
    case StatementType::UPDATE_EXTENSIONS_STATEMENT:
    case StatementType::VACUUM_STATEMENT:
      return true;
    default:
      return false;
  }
}

void warnOfNoEffect(const SQLStatement& statement) {
  string what;
  if (statement.type == StatementType::SET_STATEMENT) {
    what = "the setting " + statement.Cast<duckdb::SetStatement>().name;
  } else if (statement.type == StatementType::PRAGMA_STATEMENT) {
    what = "PRAGMA " + statement.Cast<duckdb::PragmaStatement>().info->name;
  } else if (statement.type == StatementType::UPDATE_EXTENSIONS_STATEMENT) {
    what = "UPDATE EXTENSIONS";
  } else if (statement.type == StatementType::LOAD_STATEMENT) {
    return warnUser("NO_EFFECT", fmt::format("INSTALL and LOAD of {} have no effect: Bobbin has its own built in",
                                             statement.Cast<duckdb::LoadStatement>().info->filename));
  } else {
    return;
  }
  warnUser("NO_EFFECT", what +
                            " has no effect in Bobbin, where job settings such as container_cores and "
                            "container_memory say how a job runs");
}

bool createsView(const SQLStatement& statement) {
  return statement.type == StatementType::CREATE_STATEMENT &&
         statement.Cast<duckdb::CreateStatement>().info->type == duckdb::CatalogType::VIEW_ENTRY;
}

RowGivers::RowGivers(ClientContext& context) {
  for (const auto& [name, prepared] : duckdb::ClientData::Get(context).prepared_statements)
    prepared_[name] = next(*prepared->unbound_statement);
}

bool RowGivers::next(const SQLStatement& statement) {
  switch (statement.type) {
    case StatementType::SELECT_STATEMENT:
    case StatementType::EXPLAIN_STATEMENT:
      return true;
    case StatementType::PRAGMA_STATEMENT:
      return !hasNoEffect(statement);
    case StatementType::COPY_STATEMENT:
      return statement.Cast<duckdb::CopyStatement>().info->parsed_options.contains("return_files");
    case StatementType::INSERT_STATEMENT:
      return !statement.Cast<duckdb::InsertStatement>().returning_list.empty();
    case StatementType::UPDATE_STATEMENT:
      return !statement.Cast<duckdb::UpdateStatement>().returning_list.empty();
    case StatementType::DELETE_STATEMENT:
      return !statement.Cast<duckdb::DeleteStatement>().returning_list.empty();
    case StatementType::MERGE_INTO_STATEMENT:
      return !statement.Cast<duckdb::MergeIntoStatement>().returning_list.empty();
    case StatementType::PREPARE_STATEMENT: {
      const auto& prepare = statement.Cast<duckdb::PrepareStatement>();
      prepared_[prepare.name] = next(*prepare.statement);
      return false;
    }
    case StatementType::EXECUTE_STATEMENT:
      return prepared_[statement.Cast<duckdb::ExecuteStatement>().name];
    default:
      return false;
  }
}

}  // namespace bobbin
