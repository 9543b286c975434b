#include "planner/lake/duck_catalog.h"

#include "common/frame.h"
#include "duckdb/catalog/catalog.hpp"
#include "duckdb/catalog/catalog_entry/schema_catalog_entry.hpp"
#include "duckdb/catalog/catalog_entry/table_catalog_entry.hpp"
#include "duckdb/catalog/catalog_entry/view_catalog_entry.hpp"
#include "duckdb/catalog/similar_catalog_entry.hpp"
#include "duckdb/main/attached_database.hpp"
#include "duckdb/parser/constraints/not_null_constraint.hpp"
#include "duckdb/parser/parsed_data/create_schema_info.hpp"
#include "duckdb/parser/parsed_data/create_table_info.hpp"
#include "duckdb/parser/parsed_data/create_view_info.hpp"
#include "duckdb/planner/tableref/bound_at_clause.hpp"
#include "duckdb/storage/database_size.hpp"
#include "duckdb/storage/storage_extension.hpp"
#include "duckdb/storage/table_storage_info.hpp"
#include "duckdb/transaction/transaction.hpp"
#include "duckdb/transaction/transaction_manager.hpp"
#include "engine/errors.h"
#include "engine/warnings.h"
#include "planner/lake/types.h"
#include "planner/script.h"

namespace bobbin::lake {
namespace {

using duckdb::CatalogEntry;
using duckdb::CatalogTransaction;
using duckdb::CatalogType;
using duckdb::PhysicalOperator;
using duckdb::PhysicalPlanGenerator;
using MaybeEntry = optional_ptr<CatalogEntry>;

constexpr const char* kCatalogType = "iceberg";

/// Clients ask for an id in one query, and use it in the next. It is above DuckDB's own, and fits 30 bits.
idx_t stableOidOf(const string& name) { return 1'000'000 + (checksum(name) % 998'000'000); }

[[noreturn]] void refuseKind(const char* what) {
  throw duckdb::NotImplementedException(
      "lake keeps only schemas, tables and views, not %s. Make it TEMP, or put it in the catalog memory.", what);
}

class TableEntry : public duckdb::TableCatalogEntry {
 public:
  TableEntry(duckdb::SchemaCatalogEntry& schema, duckdb::CreateTableInfo& info, TableRows rows)
      : TableCatalogEntry(schema.catalog, schema, info), rows_(std::move(rows)) {
    rows_.entry = this;
  }

  unique_ptr<duckdb::BaseStatistics> GetStatistics(ClientContext&, duckdb::column_t) override { return nullptr; }
  duckdb::TableStorageInfo GetStorageInfo(ClientContext&) override { return {}; }

  duckdb::TableFunction GetScanFunction(ClientContext&, unique_ptr<duckdb::FunctionData>& bound) override {
    bound = make_uniq<TableRows>(rows_);
    duckdb::TableFunction function(TableRows::kScan, {}, nullptr);
    function.projection_pushdown = true;
    function.verify_serialization = false;
    function.get_bind_info = [](const optional_ptr<duckdb::FunctionData> data) {
      optional_ptr<TableCatalogEntry> entry = data->Cast<TableRows>().entry;
      return duckdb::BindInfo(*entry);
    };
    return function;
  }
  using TableCatalogEntry::GetScanFunction;

 private:
  TableRows rows_;
};

/// The tables below it may have been altered, and DuckDB would refuse a view whose columns are not as recorded. So only
/// one that is listed has them.
struct ViewEntry : duckdb::ViewCatalogEntry {
  using ViewCatalogEntry::ViewCatalogEntry;
  bool HasTypes() const override { return !types.empty(); }
};

class SchemaEntry : public duckdb::SchemaCatalogEntry {
 public:
  SchemaEntry(duckdb::Catalog& catalog, duckdb::CreateSchemaInfo& info, Transaction& transaction)
      : SchemaCatalogEntry(catalog, info), transaction_(transaction) {
    oid = stableOidOf(name);
  }

  MaybeEntry LookupEntry(CatalogTransaction asker, const duckdb::EntryLookupInfo& wanted) override {
    if (!holds(wanted.GetCatalogType())) return nullptr;
    return asDuckDbError([&] {
      const MaybeEntry table = findTable(asker.GetContext(), wanted.GetEntryName(), wanted.GetAtClause().get());
      return table ? table : findView(asker.GetContext(), wanted.GetEntryName(), false);
    });
  }

  duckdb::SimilarCatalogEntry GetSimilarEntry(CatalogTransaction, const duckdb::EntryLookupInfo& wanted) override {
    duckdb::SimilarCatalogEntry best;
    if (!holds(wanted.GetCatalogType()) || !transaction_.mayRead(name)) return best;
    for (const string& table : transaction_.tables(name)) {
      const double score = duckdb::StringUtil::SimilarityRating(table, wanted.GetEntryName());
      if (score > best.score) best = {table, score};
    }
    return best;
  }

  void Scan(ClientContext& context, CatalogType type, const std::function<void(CatalogEntry&)>& visit) override {
    if (!holds(type) || !transaction_.mayRead(name)) return;
    const auto list = [&](const std::vector<string>& names, const std::function<MaybeEntry(const string&)>& find) {
      for (const string& each : names) {
        MaybeEntry entry;
        try {
          entry = find(each);
        } catch (const std::exception& error) {
          warnUser("NOT_LISTED",
                   fmt::format("lake.{}.{} is left out of listings: {}", name, each, failureOf(error, "").message));
        }
        if (entry) visit(*entry);
      }
    };
    asDuckDbError([&] {
      list(transaction_.tables(name), [&](const string& table) { return findTable(context, table, nullptr); });
      list(transaction_.views(name), [&](const string& view) { return findView(context, view, true); });
    });
  }
  void Scan(CatalogType, const std::function<void(CatalogEntry&)>&) override {}

  MaybeEntry CreateIndex(CatalogTransaction, duckdb::CreateIndexInfo&, duckdb::TableCatalogEntry&) override {
    refuseKind("an index");
  }
  MaybeEntry CreateFunction(CatalogTransaction, duckdb::CreateFunctionInfo&) override { refuseKind("a macro"); }
  MaybeEntry CreateTable(CatalogTransaction, duckdb::BoundCreateTableInfo&) override { refuseKind("that table"); }
  MaybeEntry CreateView(CatalogTransaction, duckdb::CreateViewInfo&) override {
    throw duckdb::BinderException("name the view in full, as lake.%s.NAME", name);
  }
  MaybeEntry CreateSequence(CatalogTransaction, duckdb::CreateSequenceInfo&) override { refuseKind("a sequence"); }
  MaybeEntry CreateTableFunction(CatalogTransaction, duckdb::CreateTableFunctionInfo&) override {
    refuseKind("a function");
  }
  MaybeEntry CreateCopyFunction(CatalogTransaction, duckdb::CreateCopyFunctionInfo&) override {
    refuseKind("a function");
  }
  MaybeEntry CreatePragmaFunction(CatalogTransaction, duckdb::CreatePragmaFunctionInfo&) override {
    refuseKind("a function");
  }
  MaybeEntry CreateCollation(CatalogTransaction, duckdb::CreateCollationInfo&) override { refuseKind("a collation"); }
  MaybeEntry CreateType(CatalogTransaction, duckdb::CreateTypeInfo&) override { refuseKind("a type"); }
  void DropEntry(ClientContext&, duckdb::DropInfo&) override { refuseKind("that"); }
  void Alter(CatalogTransaction, duckdb::AlterInfo&) override { refuseKind("that"); }

 private:
  static bool holds(CatalogType type) { return type == CatalogType::TABLE_ENTRY || type == CatalogType::VIEW_ENTRY; }

  MaybeEntry keep(unique_ptr<CatalogEntry> entry) {
    entry->oid = stableOidOf(name + '\0' + entry->name);
    return entries_.emplace_back(std::move(entry)).get();
  }

  MaybeEntry findTable(ClientContext& context, const string& table, const duckdb::BoundAtClause* at) {
    const iceberg::TableChange* change = transaction_.findTable({name, table});
    if (!change) return nullptr;
    const iceberg::Name exact = change->to.value();
    TableRows rows = presentRows(transaction_, exact);
    if (at) {
      if (at->GetValue().IsNull()) throw duckdb::BinderException("AT needs a value that is not NULL");
      rows.state = make_shared_ptr<iceberg::TableState>(
          stateAt(context, transaction_.withHistory(exact).metadata, at->GetValue(), at->Unit() == "TIMESTAMP"));
      rows.name.reset();
    }
    duckdb::CreateTableInfo info(*this, exact.name);
    if (const string comment = rows.state->metadata.property("comment"); !comment.empty()) info.comment = comment;
    for (const iceberg::Field& field : rows.state->schema.fields) {
      if (field.isRequired)
        info.constraints.push_back(
            make_uniq<duckdb::NotNullConstraint>(duckdb::LogicalIndex(info.columns.LogicalColumnCount())));
      duckdb::ColumnDefinition column(field.name, duckTypeOf(field.type));
      if (!field.doc.empty()) column.SetComment(field.doc);
      info.columns.AddColumn(std::move(column));
    }
    return keep(make_uniq<TableEntry>(*this, info, std::move(rows)));
  }

  MaybeEntry findView(ClientContext& context, const string& view, bool isForListing) {
    const auto found = transaction_.findView({name, view});
    if (!found) return nullptr;
    duckdb::CreateViewInfo info(*this, found->first.name);
    info.query = duckdb::CreateViewInfo::ParseSelect(found->second.sql);
    if (isForListing) {
      std::ranges::copy(found->second.columnNames, std::back_inserter(info.names));
      for (const string& type : found->second.columnTypes)
        info.types.push_back(duckdb::TransformStringToLogicalType(type, context));
    }
    return keep(make_uniq<ViewEntry>(catalog, *this, info));
  }

  Transaction& transaction_;
  std::vector<unique_ptr<CatalogEntry>> entries_;
};

class LakeCatalog : public duckdb::Catalog {
 public:
  LakeCatalog(duckdb::AttachedDatabase& database, Transaction& transaction)
      : Catalog(database), transaction_(transaction) {}

  void forget() { schemas_.clear(); }

  optional_ptr<duckdb::SchemaCatalogEntry> LookupSchema(CatalogTransaction, const duckdb::EntryLookupInfo& wanted,
                                                        duckdb::OnEntryNotFound ifNot) override {
    const std::optional<string> name = asDuckDbError([&] { return transaction_.findSchema(wanted.GetEntryName()); });
    if (name) return &entryOf(*name);
    if (ifNot == duckdb::OnEntryNotFound::RETURN_NULL) return nullptr;
    throw duckdb::CatalogException(wanted.GetErrorContext(), "Schema with name %s does not exist!",
                                   wanted.GetEntryName());
  }

  void ScanSchemas(ClientContext&, std::function<void(duckdb::SchemaCatalogEntry&)> visit) override {
    // DuckDB lists every catalog to explain a mistake, which a lake that is down must not turn into another.
    std::vector<string> names;
    try {
      names = transaction_.schemas();
    } catch (const std::exception& error) {
      warnUser("NOT_LISTED", fmt::format("lake is left out of listings: {}", error.what()));
    }
    for (const string& name : names) {
      if (transaction_.mayRead(name)) visit(entryOf(name));
    }
  }

  /// A schema that someone names `lake` must not break every query.
  bool CheckAmbiguousCatalogOrSchema(ClientContext&, const string&) override { return false; }
  bool SupportsTimeTravel() const override { return true; }
  string GetCatalogType() override { return kCatalogType; }
  void Initialize(bool) override {}
  using Catalog::Initialize;
  duckdb::DatabaseSize GetDatabaseSize(ClientContext&) override { return {}; }
  bool InMemory() override { return true; }
  string GetDBPath() override { return ""; }

  MaybeEntry CreateSchema(CatalogTransaction, duckdb::CreateSchemaInfo&) override { refuseKind("that schema"); }
  void DropSchema(ClientContext&, duckdb::DropInfo&) override { refuseKind("that schema"); }
  Plan BindCreateIndex(duckdb::Binder&, duckdb::CreateStatement&, duckdb::TableCatalogEntry&, Plan) override {
    refuseKind("an index");
  }

  // PREPARE has these make a plan that never runs, since each EXECUTE is bound anew.
  PhysicalOperator& PlanCreateTableAs(ClientContext&, PhysicalPlanGenerator&, duckdb::LogicalCreateTable&,
                                      PhysicalOperator& rows) override {
    return rows;
  }
  PhysicalOperator& PlanInsert(ClientContext&, PhysicalPlanGenerator&, duckdb::LogicalInsert&,
                               optional_ptr<PhysicalOperator> rows) override {
    return *rows;
  }
  PhysicalOperator& PlanDelete(ClientContext&, PhysicalPlanGenerator&, duckdb::LogicalDelete&,
                               PhysicalOperator& rows) override {
    return rows;
  }
  PhysicalOperator& PlanUpdate(ClientContext&, PhysicalPlanGenerator&, duckdb::LogicalUpdate&,
                               PhysicalOperator& rows) override {
    return rows;
  }
  PhysicalOperator& PlanMergeInto(ClientContext&, PhysicalPlanGenerator&, duckdb::LogicalMergeInto&,
                                  PhysicalOperator& rows) override {
    return rows;
  }
  using Catalog::PlanDelete;
  using Catalog::PlanUpdate;

 private:
  SchemaEntry& entryOf(const string& name) {
    unique_ptr<SchemaEntry>& entry = schemas_[name];
    duckdb::CreateSchemaInfo info;
    info.schema = name;
    if (!entry) entry = make_uniq<SchemaEntry>(*this, info, transaction_);
    return *entry;
  }

  Transaction& transaction_;
  std::map<string, unique_ptr<SchemaEntry>> schemas_;
};

/// DuckDB wants one for each catalog. A session has only one transaction at a time.
class IdleTransactions : public duckdb::TransactionManager {
 public:
  using TransactionManager::TransactionManager;

  duckdb::Transaction& StartTransaction(ClientContext& context) override {
    return *(current_ = make_uniq<duckdb::Transaction>(*this, context));
  }
  duckdb::ErrorData CommitTransaction(ClientContext&, duckdb::Transaction&) override { return {}; }
  void RollbackTransaction(duckdb::Transaction&) override {}
  void Checkpoint(ClientContext&, bool) override {}

 private:
  unique_ptr<duckdb::Transaction> current_;
};

struct Attachment : duckdb::StorageExtensionInfo {
  explicit Attachment(Transaction& transaction) : transaction(transaction) {}
  Transaction& transaction;
};

}  // namespace

void attachCatalog(Engine& engine, Transaction& transaction) {
  auto extension = make_uniq<duckdb::StorageExtension>();
  extension->storage_info = make_shared_ptr<Attachment>(transaction);
  extension->attach = [](optional_ptr<duckdb::StorageExtensionInfo> info, ClientContext&,
                         duckdb::AttachedDatabase& database, const string&, duckdb::AttachInfo&,
                         duckdb::AttachOptions&) -> unique_ptr<duckdb::Catalog> {
    return make_uniq<LakeCatalog>(database, static_cast<Attachment&>(*info).transaction);
  };
  extension->create_transaction_manager =
      [](optional_ptr<duckdb::StorageExtensionInfo>, duckdb::AttachedDatabase& database,
         duckdb::Catalog&) -> unique_ptr<duckdb::TransactionManager> { return make_uniq<IdleTransactions>(database); };
  duckdb::DBConfig::GetConfig(engine.context()).storage_extensions["bobbin_lake"] = std::move(extension);
  engine.run(parseOwnSql(fmt::format("ATTACH ':memory:' AS {} (TYPE bobbin_lake)", kCatalogName)));
}

void forgetEntries(ClientContext& context) {
  const auto database = duckdb::DatabaseManager::Get(context).GetDatabase(kCatalogName);
  if (database && isLake(database->GetCatalog())) database->GetCatalog().Cast<LakeCatalog>().forget();
}

bool isLake(duckdb::Catalog& catalog) { return catalog.GetCatalogType() == kCatalogType; }

iceberg::Name nameOf(CatalogEntry& entry) { return {entry.ParentSchema().name, entry.name}; }

TableRows presentRows(Transaction& transaction, const iceberg::Name& name) {
  TableRows rows;
  rows.state = make_shared_ptr<iceberg::TableState>(iceberg::TableState::after(*transaction.findTable(name)));
  rows.files = make_shared_ptr<iceberg::TableFiles>(transaction.files());
  rows.name = name;
  return rows;
}

iceberg::TableState stateAt(ClientContext& context, iceberg::Metadata table, const Value& version, bool isTime) {
  std::optional<iceberg::Snapshot> snapshot = table.currentSnapshot();
  // A branch may yet be written to, so it has the table's present columns.
  bool hasOwnSchema = !version.IsNull();
  if (hasOwnSchema && isTime) {
    snapshot = table.snapshotAt(millisecondsOf(context, version));
  } else if (const iceberg::Json& refs = table.json.at("refs");
             hasOwnSchema && version.type() == LogicalType::VARCHAR && refs.contains(version.ToString())) {
    snapshot = table.snapshot(refs[version.ToString()].at("snapshot-id"));
    hasOwnSchema = refs[version.ToString()].at("type") != "branch";
  } else if (hasOwnSchema) {
    const std::optional<int64_t> id = toInteger<int64_t>(version.ToString());
    snapshot = id ? table.snapshot(*id) : std::nullopt;
  }
  if (!snapshot && !version.IsNull()) {
    iceberg::refuse(
        "Invalid Input Error: the table at \"{}\" has no snapshot {} {}, or it has expired; iceberg_snapshots lists "
        "those that it has",
        table.location(), isTime ? "as of" : "or reference", version.ToString());
  }
  iceberg::Type schema = table.schema(hasOwnSchema && snapshot ? snapshot->schemaId : std::nullopt);
  return {std::move(table), std::move(schema), std::move(snapshot)};
}

}  // namespace bobbin::lake
