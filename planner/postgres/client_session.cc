#include "planner/postgres/client_session.h"

#include <fmt/format.h>

#include "common/error.h"
#include "duckdb/catalog/catalog.hpp"
#include "duckdb/main/client_config.hpp"
#include "duckdb/planner/planner.hpp"
#include "planner/postgres/object_ids.h"
#include "planner/postgres/values.h"
#include "protocol/result_format.h"

namespace bobbin::postgres {
namespace {

string nameOfParameter(size_t index) { return std::to_string(index + 1); }

bool hasType(const ClientValue& value) { return Type::withOid(value.type).base != nullptr; }

/// Any other value with no type can be a string literal, which takes the type that its place calls for.
bool needsType(const ClientValue& value) {
  return !hasType(value) && !value.isNull &&
         (value.format == CellFormat::Binary || value.bytes.starts_with('{') || value.bytes.starts_with("\\x"));
}

void requireAllDigitsFit(const Value& numeric, const ClientColumn& column) {
  const size_t scale = (column.modifier - 4) & 0xFFFF;
  if (numeric.IsNull() || significantDecimals(duckdb::StringValue::Get(numeric)) <= scale) return;
  throw duckdb::OutOfRangeException(
      "%s would be rounded in the column %s, which has %d decimals; make it a wider DECIMAL", numeric.ToString(),
      column.name, scale);
}

}  // namespace

LogicalType shownTypeOf(const LogicalType& type) { return isCatalogType(type) ? LogicalType::VARCHAR : type; }

ClientSession::ClientSession(Engine& engine) : engine_(engine), catalog_(engine.context()) {
  registerRowFunction(engine.context(), kUploadFunction, [this] { return uploadedRows(); });
}

const string& ClientSession::begin(const string& sql, ClientRequest request) {
  request_ = std::move(request);
  translation_ = {};
  applySettings();
  const Tokens tokens(sql);
  ClientContext& context = engine_.context();
  const auto isSetting = [&](const string& name) {
    Value unused;
    return static_cast<bool>(context.TryGetCurrentSetting(name, unused));
  };
  const auto hasSchema = [&](const string& name) {
    return duckdb::Catalog::GetSchema(context, INVALID_CATALOG, name, duckdb::OnEntryNotFound::RETURN_NULL) != nullptr;
  };
  engine_.transact(request_.transactionStart, [&] {
    translation_ = Translation(sql, tokens, {catalog_.supply(tokens), isSetting, hasSchema}, request_.arguments);
    if (translation_.sql() != sql) catalog_.supply(Tokens(translation_.sql()));
  });
  return translation_.sql();
}

void ClientSession::applySettings() {
  std::map<string, string> wanted;
  for (const auto& [name, value] : settings_) wanted.emplace(name, "");
  for (const auto& [name, value] : request_.settings) wanted[name] = value;
  ClientContext& context = engine_.context();
  for (const auto& [name, value] : wanted) {
    if (const auto applied = settings_.find(name); applied != settings_.end() && applied->second == value) continue;
    if (name == "TimeZone") {
      if (engine_.setting(name).ToString() != value) engine_.set(name, value);
    } else {
      // So current_setting and pg_settings have it.
      if (!settings_.contains(name))
        duckdb::DBConfig::GetConfig(context).AddExtensionOption(name, "", LogicalType::VARCHAR);
      duckdb::ClientConfig::GetConfig(context).set_variables[name] = value;
    }
    settings_[name] = value;
  }
}

std::vector<uint32_t> ClientSession::parameterTypes(const duckdb::SQLStatement& statement) {
  std::vector<uint32_t> types;
  duckdb::Planner planner(engine_.context());
  for (const ClientValue& given : request_.arguments) {
    if (hasType(given))
      planner.parameter_data[nameOfParameter(types.size())] =
          duckdb::BoundParameterData(sampleOf(Type::withOid(given.type)));
    types.push_back(hasType(given) ? given.type : 0);
  }
  if (planner.parameter_data.size() == types.size()) return types;
  try {
    planner.CreatePlan(statement.Copy());
  } catch (const std::exception&) {
    // A real fault shows again when the statement is bound with values.
    return types;
  }
  for (size_t index = 0; index < types.size(); ++index) {
    const auto found = planner.value_map.find(nameOfParameter(index));
    if (types[index] == 0 && found != planner.value_map.end() && found->second->return_type.IsValid())
      types[index] = Type::of(shownTypeOf(found->second->return_type)).oid();
  }
  return types;
}

ClientSession::Arguments ClientSession::arguments(const duckdb::SQLStatement& statement) {
  const std::vector<uint32_t> inferred =
      std::ranges::any_of(request_.arguments, needsType) ? parameterTypes(statement) : std::vector<uint32_t>();
  Arguments arguments;
  for (ClientValue given : request_.arguments) {
    const size_t index = arguments.size();
    if (needsType(given)) {
      if (given.type != 0 && given.format == CellFormat::Binary)
        throw duckdb::NotImplementedException("parameter $%d is of the type %d, which can be sent only as text",
                                              index + 1, given.type);
      const Type place = Type::withOid(inferred[index]);
      const bool readsDifferently = place.base && (place.isArray || place.base->oid == Oid::Bytea);
      if (given.format == CellFormat::Binary || readsDifferently)
        given.type = place.base ? place.oid() : static_cast<uint32_t>(Oid::Bytea);
    }
    const Value value = hasType(given) ? decodeParameter(engine_.context(), given)
                        : given.isNull ? Value()
                                       : Value(given.bytes);
    arguments[nameOfParameter(index)] =
        value.type().IsJSONType() ? duckdb::BoundParameterData(value, value.type()) : duckdb::BoundParameterData(value);
  }
  return arguments;
}

ClientReport ClientSession::describe(const duckdb::SQLStatement& statement, const Arguments& own) {
  ClientReport report{.parameterTypes = parameterTypes(statement)};
  duckdb::Planner planner(engine_.context());
  const bool hasValues = !std::ranges::all_of(request_.arguments, &ClientValue::isNull);
  planner.parameter_data = hasValues ? arguments(statement) : own;
  for (size_t index = 0; index < report.parameterTypes.size(); ++index) {
    const Type type = Type::withOid(report.parameterTypes[index]);
    planner.parameter_data.emplace(nameOfParameter(index),
                                   duckdb::BoundParameterData(type.base ? sampleOf(type) : Value("1")));
  }
  planner.CreatePlan(statement.Copy());
  if (!planner.plan) throw duckdb::BinderException("parameters are written $1, $2 and so on");
  for (idx_t column = 0; column < planner.names.size(); ++column)
    report.columns.push_back(describeColumn(planner.names[column], shownTypeOf(planner.types[column])));
  return report;
}

vector<CellFormat> ClientSession::formatsFor(size_t columns) const {
  constexpr size_t kMostColumns = INT16_MAX / 2;
  if (columns > kMostColumns) throw duckdb::BinderException("a result may have at most %d columns", kMostColumns);
  if (request_.formats.size() > 1 && request_.formats.size() != columns) {
    throw Error(ErrorKind::User,
                fmt::format("Protocol Error: the Bind message has {} result formats, but the query has {} columns",
                            request_.formats.size(), columns));
  }
  vector<CellFormat> formats;
  while (formats.size() < columns) formats.push_back(formatAt(request_.formats, formats.size()));
  return formats;
}

RowSource ClientSession::uploadedRows() const {
  const ClientUpload& upload = request_.upload;
  if (upload.columns.empty()) throw duckdb::BinderException("that table function is for Bobbin's own use");
  RowSource source;
  std::vector<Type> types;
  for (const ClientColumn& column : upload.columns) {
    types.push_back(Type::withOid(column.type));
    source.names.push_back(fmt::format("c{}", source.names.size()));
    // A struct or a map is cast from JSON with other escapes than from text.
    const bool isJson = column.type == static_cast<uint32_t>(Oid::Json);
    source.types.push_back(isJson ? LogicalType::JSON() : decodedType(types.back(), upload.format));
  }
  source.open = [&upload, types, &context = engine_.context()] {
    return [&upload, types, &context, cells = ByteReader(upload.cells)](vector<Value>& row) mutable {
      if (cells.rest().empty()) return false;
      for (size_t column = 0; column < types.size(); ++column) {
        row[column] = decodeCell(types[column], upload.format, readCell(cells));
        if (upload.columns[column].type == static_cast<uint32_t>(Oid::Json))
          row[column] = row[column].CastAs(context, LogicalType::JSON());
        // A driver that makes the table itself writes a bare DECIMAL, and means one with no limit.
        if (upload.format == CellFormat::Binary && upload.columns[column].modifier >= 0 && !types[column].isArray)
          requireAllDigitsFit(row[column], upload.columns[column]);
      }
      return true;
    };
  };
  return source;
}

}  // namespace bobbin::postgres
