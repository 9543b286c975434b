#include "task_runner/partition_folders.h"

#include <fmt/format.h>

#include "common/file.h"
#include "common/text.h"
#include "duckdb/common/vector_operations/unary_executor.hpp"
#include "duckdb/planner/expression/bound_cast_expression.hpp"
#include "duckdb/planner/expression/bound_function_expression.hpp"
#include "duckdb/planner/operator/logical_projection.hpp"
#include "engine/files/hive_partitions.h"

namespace bobbin {

using duckdb::string_t;

namespace {

/// Put before a text that would be taken for NULL, or for one so marked.
constexpr char kTextMark = '\x01';
constexpr std::string_view kEscapedTextMark = "%01";

void markTexts(DataChunk& arguments, duckdb::ExpressionState&, Vector& result) {
  duckdb::StringVector::AddHeapReference(result, arguments.data[0]);
  duckdb::UnaryExecutor::Execute<string_t, string_t>(arguments.data[0], result, arguments.size(), [&](string_t key) {
    const std::string_view text(key.GetData(), key.GetSize());
    // Plain DuckDB takes `null` in any case for NULL.
    const bool isSpecial = text == kHiveNull || text.starts_with(kTextMark) ||
                           (text.size() == kDuckDbNull.size() && duckdb::StringUtil::CIEquals(string(text), "null"));
    return isSpecial ? duckdb::StringVector::AddString(result, kTextMark + string(text)) : key;
  });
}

Expr folderKeyOf(ClientContext& context, Expr key) {
  const LogicalTypeId type = key->return_type.id();
  if (type != LogicalTypeId::VARCHAR && type != LogicalTypeId::ENUM && type != LogicalTypeId::BLOB) return key;
  const duckdb::ScalarFunction mark("mark_texts", {LogicalType::VARCHAR}, LogicalType::VARCHAR, markTexts);
  return make_uniq<duckdb::BoundFunctionExpression>(
      LogicalType::VARCHAR, mark,
      listOf(duckdb::BoundCastExpression::AddCastToType(context, std::move(key), LogicalType::VARCHAR)), nullptr);
}

/// The keys become columns of their own after those that are written, which may include them.
void appendFolderKeys(ClientContext& context, duckdb::LogicalCopyToFile& copy) {
  const Exprs columns = columnsOf(*copy.children[0]);
  const vector<string> names = std::exchange(copy.names, {});
  Exprs selected;
  for (idx_t index = 0; index < columns.size(); ++index) {
    if (!copy.write_partition_columns && std::ranges::count(copy.partition_columns, index) > 0) continue;
    selected.push_back(columns[index]->Copy());
    copy.names.push_back(names[index]);
  }
  for (idx_t& key : copy.partition_columns) {
    selected.push_back(folderKeyOf(context, columns[key]->Copy()));
    copy.names.push_back(names[key]);
    key = selected.size() - 1;
  }
  idx_t freeIndex = 0;
  forEachOperator(copy.children[0], [&](Plan& op) {
    for (const ColumnBinding& binding : op->GetColumnBindings())
      freeIndex = std::max(freeIndex, binding.table_index + 1);
  });
  insertAbove(copy.children[0], make_uniq<duckdb::LogicalProjection>(freeIndex, std::move(selected)));
  copy.children[0]->ResolveOperatorTypes();
  copy.expected_types = copy.children[0]->types;
  copy.write_partition_columns = false;
}

}  // namespace

PartitionFolders::PartitionFolders(ClientContext& context, duckdb::LogicalCopyToFile& copy, Storage& storage,
                                   string target)
    : storage_(storage),
      target_(std::move(target)),
      depth_(copy.hive_file_pattern ? copy.partition_columns.size() : 0),
      keepsOldFolders_(copy.overwrite_mode != duckdb::CopyOverwriteMode::COPY_OVERWRITE),
      nullName_(nullPartitionName(context)) {
  if (depth_ > 0) appendFolderKeys(context, copy);
}

string PartitionFolders::rename(const string& name) const {
  string chosen = spell(name, nullName_);
  string other = spell(name, nullName_ == kHiveNull ? kDuckDbNull : kHiveNull);
  // A partition keeps the name that it has, or replacing it would leave its old rows.
  if (other == chosen || !keepsOldFolders_ || !exists(other)) return chosen;
  if (!exists(chosen)) return other;
  throw Error(
      ErrorKind::User,
      fmt::format(R"(in "{}", both "{}" and "{}" hold the NULL partition: move the files of one into the other)",
                  target_, fs::path(chosen).parent_path().string(), fs::path(other).parent_path().string()));
}

string PartitionFolders::spell(const string& name, std::string_view null) const {
  std::vector<string> parts;
  for (const std::string_view part : split(name, '/')) {
    string& spelled = parts.emplace_back(part);
    if (parts.size() > depth_) continue;
    const size_t start = part.find('=') + 1;
    const std::string_view value = part.substr(start);
    if (value == kDuckDbNull) {
      spelled.replace(start, value.size(), null);
    } else if (value.starts_with(kEscapedTextMark)) {
      spelled.erase(start, kEscapedTextMark.size());
      if (spelled[start] != '%') spelled.replace(start, 1, fmt::format("%{:02X}", spelled[start]));
    }
  }
  return join(parts, "/");
}

bool PartitionFolders::exists(const string& name) const {
  return !storage_.list(target_ + "/" + fs::path(name).parent_path().string()).empty();
}

}  // namespace bobbin
