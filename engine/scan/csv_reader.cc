#include "engine/scan/csv_reader.h"

#include <fmt/format.h>

#include "duckdb/common/operator/cast_operators.hpp"
#include "duckdb/common/vector_operations/vector_operations.hpp"
#include "duckdb/execution/operator/csv_scanner/global_csv_state.hpp"
#include "engine/files/exact_text.h"
#include "engine/lenient_reading.h"

namespace bobbin {

using duckdb::FlatVector;
using duckdb::string_t;
using duckdb::StringValueResult;

namespace {

/// Appends digits to `value` up to the first other character, and returns its place.
const char* takeDigits(const char* at, const char* end, int64_t& value) {
  for (; at != end && static_cast<unsigned char>(*at - '0') <= 9; ++at) value = value * 10 + (*at - '0');
  return at;
}

// These take the plain spellings, which cannot lose anything, and refuse the rest.

bool readPlain(std::string_view text, char, int64_t& value) {
  constexpr size_t kSafeDigits = 18;
  const bool isNegative = text.starts_with('-');
  text.remove_prefix(isNegative ? 1 : 0);
  if (text.empty() || text.size() > kSafeDigits || (text[0] == '0' && text.size() > 1)) return false;
  int64_t magnitude = 0;
  if (takeDigits(text.begin(), text.end(), magnitude) != text.end()) return false;
  value = isNegative ? -magnitude : magnitude;
  return true;
}

bool readPlain(std::string_view text, char point, double& value) {
  // Both the digits and the power are exact doubles, so their quotient is correctly rounded.
  static constexpr std::array kPowers = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                         1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
  const bool isNegative = text.starts_with('-');
  text.remove_prefix(isNegative ? 1 : 0);
  if (text.size() > kPowers.size()) return false;
  int64_t digits = 0;
  const char* mark = takeDigits(text.begin(), text.end(), digits);
  if (mark == text.begin()) return false;
  if (mark != text.end() && (*mark != point || takeDigits(mark + 1, text.end(), digits) != text.end())) return false;
  const double magnitude = static_cast<double>(digits) / kPowers[mark == text.end() ? 0 : text.end() - mark - 1];
  value = isNegative ? -magnitude : magnitude;
  return true;
}

bool readPlain(std::string_view text, char, duckdb::date_t& value) {
  if (text.size() != std::string_view("YYYY-MM-DD").size() || text[4] != '-' || text[7] != '-') return false;
  const auto field = [&](size_t start, size_t end) {
    int64_t number = 0;
    return takeDigits(text.data() + start, text.data() + end, number) == text.data() + end
               ? static_cast<int32_t>(number)
               : 0;
  };
  const int32_t year = field(0, 4);
  return year > 0 && duckdb::Date::TryFromDate(year, field(5, 7), field(8, 10), value);
}

template <typename Temporal>
bool readPlain(std::string_view, char, Temporal&) {
  return false;
}

template <typename Target>
bool castText(std::string_view text, char point, Target& value) {
  const string_t view(text.data(), text.size());
  if constexpr (std::is_same_v<Target, double>) {
    string ignored;
    duckdb::CastParameters parameters(false, &ignored);
    if (point == ',') return duckdb::TryCastErrorMessageCommaSeparated::Operation(view, value, parameters);
  }
  return duckdb::TryCast::Operation(view, value, false);
}

}  // namespace

/// Converts one column of one chunk.
class CsvReader::Column {
 public:
  Column(CsvReader& file, StringValueResult& rows, idx_t place, Vector& output)
      : file_(file),
        rows_(rows),
        index_(file.projection_ids[place].first),
        texts_(rows.parse_chunk.data[place]),
        output_(output) {
    for (const idx_t row : rows.borked_rows) FlatVector::SetNull(texts_, row, true);
  }

  void convertChecked() {
    switch (output_.GetType().id()) {
      case LogicalTypeId::BIGINT:
        return convertEach<int64_t>();
      case LogicalTypeId::DOUBLE:
        return convertEach<double>();
      case LogicalTypeId::DATE:
        return convertEach<duckdb::date_t>();
      case LogicalTypeId::TIME:
        return convertEach<duckdb::dtime_t>();
      default:
        return convertEach<duckdb::timestamp_t>();
    }
  }

  void cast(ClientContext& context) {
    const idx_t count = rows_.parse_chunk.size();
    string ignored;
    // The cast to TIMESTAMPTZ claims success even when it gives NULL.
    const bool succeeded = duckdb::VectorOperations::TryCast(context, texts_, output_, count, &ignored, false, true);
    if (succeeded && isLenient(context)) return;
    output_.Flatten(count);
    if (FlatVector::Validity(output_).AllValid()) return;
    for (idx_t row = 0; row < count; ++row) {
      if (FlatVector::IsNull(output_, row) && !FlatVector::IsNull(texts_, row)) rejectMalformed(row);
    }
  }

 private:
  std::string_view textAt(idx_t row) const {
    const string_t& text = FlatVector::GetData<string_t>(texts_)[row];
    return {text.GetData(), text.GetSize()};
  }

  template <typename Target>
  void convertEach() {
    const duckdb::ValidityMask& validity = FlatVector::Validity(texts_);
    const auto* texts = FlatVector::GetData<string_t>(texts_);
    auto* values = FlatVector::GetData<Target>(output_);
    const char point = rows_.decimal_separator;
    const bool isGrouped = file_.options.thousands_separator != '\0';
    const idx_t count = rows_.parse_chunk.size();
    FlatVector::Validity(output_).Copy(validity, count);
    for (idx_t row = 0; row < count; ++row) {
      if (!validity.RowIsValid(row)) continue;
      if (isGrouped || !readPlain({texts[row].GetData(), texts[row].GetSize()}, point, values[row]))
        convertOne(row, values[row]);
    }
  }

  template <typename Target>
  void convertOne(idx_t row, Target& value) {
    std::string_view text = textAt(row);
    string ungrouped;
    if (std::is_arithmetic_v<Target> && file_.options.thousands_separator != '\0') {
      ungrouped = text;
      std::erase(ungrouped, file_.options.thousands_separator);
      text = ungrouped;
    }
    if (!castText(text, rows_.decimal_separator, value)) return rejectMalformed(row);
    const LogicalTypeId type = output_.GetType().id();
    Loss loss = Loss::None;
    if constexpr (std::is_same_v<Target, int64_t>) {
      loss = lossInInteger(text, value);
    } else if constexpr (std::is_same_v<Target, double>) {
      loss = lossInDouble(text, value);
    } else {
      loss = lossInTemporal(text, type);
    }
    if (loss == Loss::None || (loss != Loss::Value && std::exchange(hasWarned_, true))) return;
    const string mend = fmt::format("types={{'{}': '{}'}}", name(), typeThatHolds(text, type, loss));
    if (loss != Loss::Value) return warnOfLoss(file_.file.path, name(), loss, mend);
    reject(row, fmt::format("Its guessed type {} would change the value \"{}\": use {}", typeName(), text, mend), true);
  }

  void rejectMalformed(idx_t row) {
    reject(row, fmt::format("Could not convert string \"{}\" to '{}'", textAt(row), typeName()), false);
  }

  /// `isFatal` is for a sound row, which `ignore_errors` is no licence to drop.
  void reject(idx_t row, string message, bool isFatal) {
    rows_.borked_rows.insert(row);
    if (file_.options.IgnoreErrors() && !isFatal) return;
    duckdb::FullLinePosition::SanitizeError(message);
    bool startsWithLineEnd = false;
    const duckdb::FullLinePosition& position = rows_.line_positions_per_row[row];
    string line = position.ReconstructCurrentLine(startsWithLineEnd, rows_.buffer_handles, rows_.PrintErrorLine());
    const idx_t offset = position.begin.GetGlobalPosition(rows_.requested_size, startsWithLineEnd);
    file_.error_handler->Error(duckdb::CSVError::CastError(file_.options, name(), message, index_, line,
                                                           {rows_.iterator.GetBoundaryIdx(), linesBefore(row)}, offset,
                                                           {}, output_.GetType().id(), rows_.path),
                               isFatal && file_.options.ignore_errors.GetValue());
  }

  /// Counts back from the end of the chunk, over the rows and the blank lines among them.
  idx_t linesBefore(idx_t row) const {
    idx_t lines = rows_.lines_read - 1;
    for (idx_t later = row + 1; later < rows_.parse_chunk.size(); ++later) {
      bool ignored = false;
      const string text =
          rows_.line_positions_per_row[later].ReconstructCurrentLine(ignored, rows_.buffer_handles, true);
      const std::string_view blank = std::string_view(text).substr(0, text.find_first_not_of("\r\n"));
      const bool endsWithTwo =
          file_.options.dialect_options.state_machine_options.new_line == duckdb::NewLineIdentifier::CARRY_ON;
      lines -= std::min<idx_t>(lines, 1 + std::ranges::count(blank, endsWithTwo ? '\r' : '\n'));
    }
    return lines;
  }

  const string& name() const { return file_.GetNames()[index_]; }
  string typeName() const { return output_.GetType().ToString(); }

  CsvReader& file_;
  StringValueResult& rows_;
  const idx_t index_;
  Vector& texts_;
  Vector& output_;
  bool hasWarned_ = false;
};

bool CsvReader::isGuessed(idx_t column) {
  if (options.columns_set) return false;
  if (options.sql_types_per_column.empty()) return column >= options.sql_type_list.size();
  return !options.sql_types_per_column.contains(GetNames()[column]);
}

bool CsvReader::canLose(const LogicalType& type) const {
  // A format takes the whole text or fails.
  if (type == LogicalType::DATE || type == LogicalType::TIMESTAMP)
    return options.dialect_options.date_format.at(type.id()).GetValue().Empty();
  return type == LogicalType::BIGINT || type == LogicalType::DOUBLE || type == LogicalType::TIME;
}

void CsvReader::PrepareReader(ClientContext& context, duckdb::GlobalTableFunctionState& global) {
  CSVFileScan::PrepareReader(context, global);
  duckdb::CSVReaderOptions decided = options;
  decided.auto_detect = false;
  duckdb::CSVSchema unused;
  typed_ = make_shared_ptr<CSVFileScan>(context, file, decided, duckdb::MultiFileOptions(), GetNames(), GetTypes(),
                                        unused, false, buffer_manager);
  typed_->file_types = file_types;
  typed_->projected_columns = projected_columns;
  typed_->projection_ids = projection_ids;
  for (idx_t place = 0; place < column_ids.size(); ++place) {
    isChecked_.push_back(!isLenient(context) && isGuessed(projection_ids[place].first) && canLose(file_types[place]));
    // The scanner leaves a type that it cannot parse as text, and unlike VARCHAR does not check that for UTF-8.
    if (isChecked_.back()) file_types[place] = LogicalType::HUGEINT;
  }
}

bool CsvReader::TryInitializeScan(ClientContext&, duckdb::GlobalTableFunctionState& global,
                                  duckdb::LocalTableFunctionState& local) {
  auto& scan = global.Cast<duckdb::CSVGlobalState>();
  unique_ptr<duckdb::StringValueScanner>& scanner = local.Cast<State>().scanner;
  auto self = duckdb::shared_ptr_cast<BaseFileReader, CSVFileScan>(shared_from_this());
  scan.FinishScan(std::move(scanner));
  scanner = scan.Next(self);
  return scanner != nullptr;
}

StringValueResult& CsvReader::split(duckdb::StringValueScanner& scanner) {
  shared_ptr<CSVFileScan> self = std::exchange(scanner.csv_file_scan, typed_);
  StringValueResult& rows = scanner.ParseChunk();
  scanner.csv_file_scan = std::move(self);
  error_handler->ErrorIfNeeded();
  return rows;
}

void CsvReader::Scan(ClientContext& context, duckdb::GlobalTableFunctionState&, duckdb::LocalTableFunctionState& local,
                     DataChunk& chunk) {
  duckdb::StringValueScanner& scanner = *local.Cast<State>().scanner;
  while (chunk.size() == 0 && !scanner.FinishedIterator()) {
    StringValueResult& rows = split(scanner);
    DataChunk& parsed = rows.ToChunk();
    if (parsed.size() == 0) return;
    chunk.Reset();
    chunk.SetCardinality(parsed);
    for (idx_t place = 0; place < column_ids.size(); ++place) {
      Vector& output = chunk.data[projection_ids[place].second];
      if (isChecked_[place]) {
        Column(*this, rows, place, output).convertChecked();
      } else if (output.GetType() != LogicalType::VARCHAR && parsed.data[place].GetType() == LogicalType::VARCHAR) {
        Column(*this, rows, place, output).cast(context);
      } else {
        output.Reinterpret(parsed.data[place]);
      }
    }
    if (rows.borked_rows.empty()) return;
    duckdb::SelectionVector sound(parsed.size());
    idx_t count = 0;
    for (idx_t row = 0; row < parsed.size(); ++row) {
      if (!rows.borked_rows.contains(row)) sound.set_index(count++, row);
    }
    chunk.Slice(sound, count);
    rows.borked_rows.clear();
  }
}

}  // namespace bobbin
