#include "planner/postgres/object_ids.h"

#include <array>
#include <charconv>
#include <map>

#include "common/text.h"
#include "duckdb/catalog/catalog.hpp"
#include "duckdb/catalog/catalog_entry/schema_catalog_entry.hpp"
#include "duckdb/main/database_manager.hpp"
#include "duckdb/main/extension/extension_loader.hpp"
#include "duckdb/parser/keyword_helper.hpp"
#include "engine/postgres/types.h"
#include "planner/lexical/tokens.h"

namespace bobbin::postgres {
namespace {

using duckdb::Catalog;
using duckdb::CatalogEntry;

/// The names of each object. The first is the one that is shown.
using Names = std::map<int64_t, std::vector<string>>;

string quotedIfNeeded(const string& name) { return duckdb::KeywordHelper::WriteOptionallyQuoted(name); }

Names relationNames(ClientContext& context) {
  // What `classoid` and the like hold.
  Names names{{1247, {"pg_type"}},     {1249, {"pg_attribute"}},  {1255, {"pg_proc"}},     {1259, {"pg_class"}},
              {1262, {"pg_database"}}, {2606, {"pg_constraint"}}, {2615, {"pg_namespace"}}};
  for (CatalogEntry* relation : relationsOf(context)) {
    std::vector<string>& own = names[static_cast<int64_t>(relation->oid)];
    const string name = quotedIfNeeded(relation->name);
    if (isVisible(context, *relation)) own.push_back(name);
    if (relation->temporary) own.insert(own.end(), {"pg_temp_1." + name, "pg_temp." + name});
    if (!relation->temporary) own.push_back(quotedIfNeeded(relation->ParentSchema().name) + "." + name);
  }
  return names;
}

Names typeNames(ClientContext&) {
  Names names;
  for (const BaseType& base : baseTypes()) {
    names[static_cast<int64_t>(base.oid)] = {base.sqlName, base.name};
    names[base.arrayOid] = {string(base.sqlName) + "[]", string(base.name) + "[]", string("_") + base.name};
  }
  names[static_cast<int64_t>(Oid::Int4)].emplace_back("int");
  return names;
}

/// Only those that `pg_type` names, under numbers of our own.
Names functionNames(ClientContext&) {
  Names names;
  std::vector<string> stems{"array_"};
  for (const BaseType& base : baseTypes()) stems.emplace_back(base.functions);
  for (const string& stem : stems) {
    for (const char* ending : {"in", "out", "recv", "send"}) names.insert({std::ssize(names) + 1, {stem + ending}});
  }
  return names;
}

Names schemaNames(ClientContext& context) {
  Names names{{11, {"pg_catalog"}}};
  for (duckdb::SchemaCatalogEntry& schema :
       Catalog::GetSchemas(context, duckdb::DatabaseManager::GetDefaultDatabase(context)))
    names[static_cast<int64_t>(schema.oid)] = {quotedIfNeeded(schema.name)};
  return names;
}

/// Without what does not tell names apart: case, quotes, blanks and `pg_catalog`.
string keyOf(const string& name) {
  const Tokens tokens(name);
  string key;
  for (size_t index = tokens.spell(0, {"pg_catalog", "."}) ? 2 : 0; index < tokens.size(); ++index)
    key += toLower(tokens[index].text) + '\0';
  return key;
}

struct Naming : duckdb::BoundCastData {
  Naming(ClientContext& context, const char* noun, Names (*list)(ClientContext&))
      : context(context), noun(noun), list(list) {}
  unique_ptr<BoundCastData> Copy() const override { return make_uniq<Naming>(context, noun, list); }

  ClientContext& context;
  const char* noun;
  Names (*list)(ClientContext&);
};

bool castToName(Vector& source, Vector& result, idx_t count, duckdb::CastParameters& parameters) {
  const auto& naming = parameters.cast_data->Cast<Naming>();
  const Names names = naming.list(naming.context);
  duckdb::UnaryExecutor::Execute<int64_t, duckdb::string_t>(source, result, count, [&](int64_t id) {
    return duckdb::StringVector::AddString(result, names.contains(id) ? names.at(id).front()
                                                   : id == 0          ? "-"
                                                                      : std::to_string(id));
  });
  return true;
}

bool castFromName(Vector& source, Vector& result, idx_t count, duckdb::CastParameters& parameters) {
  const auto& naming = parameters.cast_data->Cast<Naming>();
  std::map<string, int64_t> ids{{keyOf("-"), 0}};
  for (const auto& [id, names] : naming.list(naming.context)) {
    for (const string& name : names) ids[keyOf(name)] = id;
  }
  bool foundAll = true;
  duckdb::UnaryExecutor::ExecuteWithNulls<duckdb::string_t, int64_t>(
      source, result, count, [&](duckdb::string_t given, duckdb::ValidityMask& validity, idx_t row) {
        const string name = given.GetString();
        if (const auto found = ids.find(keyOf(name)); found != ids.end()) return found->second;
        int64_t id = 0;
        if (std::from_chars(name.data(), name.data() + name.size(), id).ec == std::errc()) return id;
        // Only a TRY_CAST has a place for the message.
        if (!parameters.error_message)
          throw duckdb::CatalogException("%s with name %s does not exist!", naming.noun, name);
        *parameters.error_message = "there is no " + name;
        foundAll = false;
        validity.SetInvalid(row);
        return id;
      });
  return foundAll;
}

bool castToSpacedText(Vector& source, Vector& result, idx_t count, duckdb::CastParameters&) {
  for (idx_t row = 0; row < count; ++row) {
    const Value list = source.GetValue(row);
    std::vector<string> numbers;
    if (!list.IsNull())
      std::ranges::transform(duckdb::ListValue::GetChildren(list), std::back_inserter(numbers), &Value::ToString);
    result.SetValue(row, list.IsNull() ? Value() : Value(join(numbers, " ")));
  }
  if (source.GetVectorType() == duckdb::VectorType::CONSTANT_VECTOR)
    result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
  return true;
}

void extractFromZero(DataChunk& arguments, duckdb::ExpressionState&, Vector& result) {
  for (idx_t row = 0; row < arguments.size(); ++row) {
    const Value list = arguments.GetValue(0, row);
    const Value index = arguments.GetValue(1, row);
    const auto at = index.IsNull() ? SIZE_MAX : static_cast<size_t>(index.GetValue<int64_t>());
    const bool isThere = !list.IsNull() && at < duckdb::ListValue::GetChildren(list).size();
    result.SetValue(row, isThere ? duckdb::ListValue::GetChildren(list)[at] : Value());
  }
  if (arguments.AllConstant()) result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
}

}  // namespace

std::vector<CatalogEntry*> relationsOf(ClientContext& context) {
  std::vector<CatalogEntry*> relations;
  for (const string& database : {duckdb::DatabaseManager::GetDefaultDatabase(context), string(TEMP_CATALOG)}) {
    for (duckdb::SchemaCatalogEntry& schema : Catalog::GetSchemas(context, database)) {
      // Views are kept with the tables.
      schema.Scan(context, duckdb::CatalogType::TABLE_ENTRY, [&](CatalogEntry& entry) {
        if (!entry.internal) relations.push_back(&entry);
      });
    }
  }
  return relations;
}

bool isVisible(ClientContext& context, CatalogEntry& relation) {
  const duckdb::EntryLookupInfo name(duckdb::CatalogType::TABLE_ENTRY, relation.name);
  optional_ptr<CatalogEntry> found =
      Catalog::GetEntry(context, INVALID_CATALOG, INVALID_SCHEMA, name, duckdb::OnEntryNotFound::RETURN_NULL);
  // `lake` makes an entry anew for each look-up.
  return found && &found->ParentSchema() == &relation.ParentSchema();
}

void registerObjectIds(ClientContext& context) {
  duckdb::ExtensionLoader loader(*context.db, "bobbin");
  const auto add = [&](const char* name, const char* noun, Names (*list)(ClientContext&)) {
    LogicalType type = LogicalType::BIGINT;
    type.SetAlias(name);
    loader.RegisterType(name, type);
    loader.RegisterCastFunction(type, LogicalType::VARCHAR, {castToName, make_uniq<Naming>(context, noun, list)});
    loader.RegisterCastFunction(LogicalType::VARCHAR, type, {castFromName, make_uniq<Naming>(context, noun, list)});
    loader.RegisterCastFunction(type, LogicalType::BIGINT, duckdb::DefaultCasts::ReinterpretCast, 1);
  };
  add("regclass", "Table", relationNames);
  add("regtype", "Type", typeNames);
  add("regproc", "Function", functionNames);
  add("regnamespace", "Schema", schemaNames);
  LogicalType numbers = LogicalType::LIST(LogicalType::SMALLINT);
  numbers.SetAlias("int2vector");
  loader.RegisterType("int2vector", numbers);
  loader.RegisterCastFunction(numbers, LogicalType::VARCHAR, castToSpacedText);
  loader.AddFunctionOverload(
      duckdb::ScalarFunction{"array_extract", {numbers, LogicalType::BIGINT}, LogicalType::SMALLINT, extractFromZero});
  loader.RegisterType("name", LogicalType::VARCHAR);
  loader.RegisterType("jsonb", LogicalType::JSON());
}

}  // namespace bobbin::postgres
