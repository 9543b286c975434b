#include "engine/postgres/data_rows.h"

#include "common/bytes.h"
#include "duckdb/common/types/date.hpp"
#include "duckdb/common/types/timestamp.hpp"
#include "duckdb/common/vector_operations/vector_operations.hpp"
#include "engine/json_writer.h"
#include "engine/postgres/value_formats.h"

namespace bobbin::postgres {
namespace {

using duckdb::FlatVector;

std::string_view textOf(const duckdb::string_t& text) { return {text.GetData(), text.GetSize()}; }

/// Makes the encoders of one vector, which it flattens.
class Encoders {
 public:
  Encoders(ClientContext& context, Vector& values, idx_t count)
      : context_(context), values_(values), count_(count), type_(Type::of(values.GetType())) {
    values.Flatten(count);
  }

  CellEncoder cell(CellFormat format) const {
    return [value = value(format), validity = FlatVector::Validity(values_)](idx_t row, string& out) {
      if (!validity.RowIsValid(row)) return appendBigEndian<int32_t>(out, -1);
      appendSized(out, 0, [&] { value(row, out); });
    };
  }

 private:
  /// With no length, and not for a NULL.
  CellEncoder value(CellFormat format) const {
    if (type_.isArray) return array(format);
    if (values_.GetType().IsNested()) return json();
    return format == CellFormat::Binary ? binary() : text();
  }

  shared_ptr<Vector> as(const LogicalType& type) const {
    if (values_.GetType() == type) return make_shared_ptr<Vector>(values_);
    const auto cast = make_shared_ptr<Vector>(type, count_);
    duckdb::VectorOperations::Cast(context_, values_, *cast, count_);
    cast->Flatten(count_);
    return cast;
  }

  template <typename Stored>
  CellEncoder from(const LogicalType& type, auto write) const {
    const shared_ptr<Vector> cast = as(type);
    return [cast, write, data = reinterpret_cast<const Stored*>(cast->GetData())](idx_t row, string& out) {
      write(out, data[row]);
    };
  }

  CellEncoder fromText(auto write, const LogicalType& type = LogicalType::VARCHAR) const {
    return from<duckdb::string_t>(type,
                                  [write](string& out, const duckdb::string_t& text) { write(out, textOf(text)); });
  }

  CellEncoder verbatim(const LogicalType& type = LogicalType::VARCHAR) const {
    return fromText([](string& out, std::string_view text) { out += text; }, type);
  }

  /// For a type whose bits go as they are.
  template <typename Bits>
  CellEncoder swapped() const {
    return from<Bits>(type_.base->becomes, [](string& out, Bits bits) { appendBigEndian<Bits>(out, bits); });
  }

  CellEncoder json() const {
    return [&context = context_, values = as(values_.GetType())](idx_t row, string& out) {
      out += JsonWriter(context).render(values->GetValue(row));
    };
  }

  CellEncoder zonedText() const {
    // The calendar fails near the ends of the range, so those are shown in UTC.
    static constexpr auto kIsExtreme = [](int64_t micros) {
      return micros > 9'000'000'000'000'000'000 || micros < -9'000'000'000'000'000'000;
    };
    Vector moderate(LogicalType::TIMESTAMP_TZ, count_);
    const auto* instants = FlatVector::GetData<int64_t>(values_);
    for (idx_t row = 0; row < count_; ++row)
      FlatVector::GetData<int64_t>(moderate)[row] =
          FlatVector::IsNull(values_, row) || kIsExtreme(instants[row]) ? 0 : instants[row];
    return [instants, values = as(values_.GetType()),
            locals = Encoders(context_, moderate, count_).as(LogicalType::TIMESTAMP)](idx_t row, string& out) {
      const duckdb::timestamp_t instant(instants[row]);
      appendZonedText(out, instant,
                      kIsExtreme(instant.value) ? instant : FlatVector::GetData<duckdb::timestamp_t>(*locals)[row]);
    };
  }

  CellEncoder text() const {
    switch (type_.base->oid) {
      case Oid::Bool:
        return from<bool>(LogicalType::BOOLEAN, [](string& out, bool value) { out += value ? 't' : 'f'; });
      case Oid::Float4:
      case Oid::Float8:
        return fromText(appendFloatText);
      case Oid::Numeric:
        return fromText(appendNumericText);
      case Oid::Bytea:
        return fromText(appendByteaText, LogicalType::BLOB);
      case Oid::Date:
      case Oid::Timestamp:
        return fromText(appendDateText);
      case Oid::TimestampTz:
        return zonedText();
      case Oid::Interval:
        return from<duckdb::interval_t>(LogicalType::INTERVAL, appendIntervalText);
      default:
        return verbatim();
    }
  }

  CellEncoder binary() const {
    const LogicalTypeId type = type_.base->becomes;
    switch (type_.base->oid) {
      case Oid::Bool:
        return swapped<uint8_t>();
      case Oid::Int2:
        return swapped<int16_t>();
      case Oid::Int4:
      case Oid::Float4:
        return swapped<int32_t>();
      case Oid::Int8:
      case Oid::Float8:
      case Oid::Time:
        return swapped<int64_t>();
      case Oid::Numeric:
        return fromText(appendNumericBinary);
      case Oid::Varbit:
        return fromText(appendBitsBinary);
      case Oid::Bytea:
        return verbatim(LogicalType::BLOB);
      case Oid::Date:
        return from<int32_t>(type, appendSinceEpoch<int32_t, kEpochDays>);
      case Oid::Timestamp:
      case Oid::TimestampTz:
        return from<int64_t>(type, appendSinceEpoch<int64_t, kEpochMicros>);
      case Oid::TimeTz:
        return from<duckdb::dtime_tz_t>(type, [](string& out, duckdb::dtime_tz_t time) {
          appendBigEndian<int64_t>(out, time.time().micros);
          appendBigEndian<int32_t>(out, -time.offset());
        });
      case Oid::Interval:
        return from<duckdb::interval_t>(type, [](string& out, duckdb::interval_t interval) {
          appendBigEndian<int64_t>(out, interval.micros);
          appendBigEndian<int32_t>(out, interval.days);
          appendBigEndian<int32_t>(out, interval.months);
        });
      case Oid::Uuid:
        return from<duckdb::hugeint_t>(type, [](string& out, duckdb::hugeint_t id) {
          // DuckDB flips the top bit, so that they sort as their text does.
          appendBigEndian<int64_t>(out, id.upper ^ INT64_MIN);
          appendBigEndian<uint64_t>(out, id.lower);
        });
      default:
        return verbatim();
    }
  }

  /// Both have the greatest number for infinity. For its negative DuckDB has the least but one.
  template <typename Count, Count kEpoch>
  static void appendSinceEpoch(string& out, Count since1970) {
    constexpr Count kInfinity = std::numeric_limits<Count>::max();
    if (since1970 == kInfinity) return appendBigEndian<Count>(out, kInfinity);
    if (since1970 == -kInfinity) return appendBigEndian<Count>(out, -kInfinity - 1);
    if (since1970 < -kInfinity + kEpoch)
      throw duckdb::OutOfRangeException("a date is too early for PostgreSQL's format");
    appendBigEndian<Count>(out, since1970 - kEpoch);
  }

  CellEncoder array(CellFormat format) const {
    const shared_ptr<Vector> lists = as(duckdb::ArrayType::ConvertToList(values_.GetType()));
    Vector& child = duckdb::ListVector::GetEntry(*lists);
    const Encoders elements(context_, child, duckdb::ListVector::GetListSize(*lists));
    const duckdb::ValidityMask validity = FlatVector::Validity(child);
    const auto entryAt = [lists](idx_t row) { return FlatVector::GetData<duckdb::list_entry_t>(*lists)[row]; };
    if (format == CellFormat::Text) {
      return [=, element = elements.value(format)](idx_t row, string& out) {
        const auto [first, length] = entryAt(row);
        out += '{';
        for (idx_t index = first; index < first + length; ++index) {
          out += index > first ? "," : "";
          string text;
          if (validity.RowIsValid(index)) element(index, text);
          validity.RowIsValid(index) ? appendArrayElement(out, text) : void(out += "NULL");
        }
        out += '}';
      };
    }
    return [=, element = elements.cell(format), oid = elements.type_.oid()](idx_t row, string& out) {
      const auto [first, length] = entryAt(row);
      appendBigEndian<int32_t>(out, length == 0 ? 0 : 1);
      appendBigEndian<int32_t>(out, validity.CheckAllValid(first + length, first) ? 0 : 1);
      appendBigEndian<uint32_t>(out, oid);
      if (length == 0) return;
      appendBigEndian<uint32_t>(out, length);
      appendBigEndian<int32_t>(out, 1);
      for (idx_t index = first; index < first + length; ++index) element(index, out);
    };
  }

  ClientContext& context_;
  Vector& values_;
  const idx_t count_;
  const Type type_;
};

}  // namespace

DataRows::DataRows(ClientContext& context, DataChunk& chunk, const vector<CellFormat>& formats) {
  for (idx_t column = 0; column < formats.size(); ++column) {
    const Encoders encoders(context, chunk.data[column], chunk.size());
    if (formats[column] != CellFormat::Binary) cells_.push_back(encoders.cell(CellFormat::Text));
    if (formats[column] != CellFormat::Text) cells_.push_back(encoders.cell(CellFormat::Binary));
  }
}

void DataRows::append(idx_t row, string& out) const {
  out += 'D';
  appendSized(out, sizeof(uint32_t), [&] {
    appendBigEndian<uint16_t>(out, cells_.size());
    for (const CellEncoder& cell : cells_) cell(row, out);
  });
}

}  // namespace bobbin::postgres
