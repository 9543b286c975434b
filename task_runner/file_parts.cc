#include "task_runner/file_parts.h"

#include "common/units.h"
#include "engine/errors.h"
#include "engine/page_codec.h"
#include "engine/parquet_footer.h"
#include "task_runner/staged_files.h"

namespace bobbin {

using duckdb::FlatVector;
using duckdb::string_t;

namespace {

constexpr std::string_view kMagic = "PAR1";

class PartWriter : public ObjectWriter {
 public:
  explicit PartWriter(Output output)
      : output_(output), page_(OutputSpec::partTypes()), toSkip_(output.spec.write.isText ? 0 : kMagic.size()) {}

  void write(std::string_view head, std::string_view body) override {
    held_.append(head).append(body);
    const size_t kept = output_.spec.write.isText ? 0 : kLargestFooter;
    if (held_.size() >= 3 * kept + kMiB) sendBody(held_.size() - kept);
  }

  void finish() override {}

  /// DuckDB drops a compressed file without closing it, so this is called apart.
  void end(int64_t rows) {
    if (output_.spec.write.isText) {
      sendBody(held_.size());
      return send(true, asBytes(rows));
    }
    const string footer(footerIn(held_));
    sendBody(held_.size() - footer.size() - sizeof(uint32_t) - kMagic.size());
    send(true, footer);
  }

 private:
  void sendBody(size_t size) {
    const std::string_view body = std::string_view(held_).substr(0, size);
    for (size_t offset = std::exchange(toSkip_, 0); offset < size; offset += kMiB)
      send(false, body.substr(offset, kMiB));
    held_.erase(0, size);
  }

  void send(bool isFooter, std::string_view bytes) {
    DataChunk row;
    row.data.emplace_back(Value::BOOLEAN(isFooter));
    row.data.emplace_back(LogicalType::BLOB, 1);
    FlatVector::GetData<string_t>(row.data[1])[0] = string_t(bytes.data(), bytes.size());
    row.SetCardinality(1);
    page_.append(row);
    output_.addPage(0, page_.finish());
    page_.clear();
  }

  const Output output_;
  PageBuilder page_;
  string held_;
  size_t toSkip_;
};

void shift(duckdb_parquet::RowGroup& group, int64_t distance) {
  // Nothing lies at 0, which stands for an offset that is not set.
  const auto move = [&](int64_t& offset) { offset += offset > 0 ? distance : 0; };
  move(group.file_offset);
  group.__isset.ordinal = false;
  for (duckdb_parquet::ColumnChunk& column : group.columns) {
    duckdb_parquet::ColumnMetaData& about = column.meta_data;
    for (int64_t* offset :
         {&column.file_offset, &column.offset_index_offset, &column.column_index_offset, &about.data_page_offset,
          &about.index_page_offset, &about.dictionary_page_offset, &about.bloom_filter_offset}) {
      move(*offset);
    }
  }
}

class PartJoiner : public RowWriter {
 public:
  explicit PartJoiner(Output output)
      : isText_(output.spec.write.isText), stage_(output), file_(asDuckDbError([&] { return stage_.create(""); })) {
    if (!isText_) asDuckDbError([&] { file_->write(kMagic); });
  }

  void add(DataChunk& chunk) override {
    chunk.Flatten();
    for (idx_t row = 0; row < chunk.size(); ++row) {
      const string_t& bytes = FlatVector::GetData<string_t>(chunk.data[1])[row];
      const bool isFooter = FlatVector::GetData<bool>(chunk.data[0])[row];
      if (isFooter && isText_) {
        rows_ += ByteReader({bytes.GetData(), bytes.GetSize()}).read<int64_t>();
      } else if (isFooter) {
        addFooter(bytes);
      } else {
        asDuckDbError([&] { file_->write({bytes.GetData(), bytes.GetSize()}); });
        bodyBytes_ += static_cast<int64_t>(bytes.GetSize());
      }
    }
  }

  void finish() override {
    if (isText_) return asDuckDbError([&] { stage_.finish(rows_); });
    const string footer = encodeFooter(footer_.value());
    asDuckDbError([&] {
      file_->write(footer, string(asBytes(static_cast<uint32_t>(footer.size()))).append(kMagic));
      stage_.finish(footer_->num_rows);
    });
  }

 private:
  void addFooter(const string_t& bytes) {
    duckdb_parquet::FileMetaData part = decodeFooter(bytes.GetString());
    for (duckdb_parquet::RowGroup& group : part.row_groups) shift(group, bodyBytesBeforePart_);
    bodyBytesBeforePart_ = bodyBytes_;
    if (!footer_) {
      footer_ = part;
      return;
    }
    footer_->num_rows += part.num_rows;
    std::ranges::copy(part.row_groups, std::back_inserter(footer_->row_groups));
  }

  const bool isText_;
  int64_t rows_ = 0;
  Stage stage_;
  const std::shared_ptr<ObjectWriter> file_;
  std::optional<duckdb_parquet::FileMetaData> footer_;
  int64_t bodyBytes_ = 0;
  int64_t bodyBytesBeforePart_ = 0;
};

}  // namespace

void sendPart(const Output& output, const std::function<int64_t(std::shared_ptr<ObjectWriter>)>& write) {
  const auto part = std::make_shared<PartWriter>(output);
  const int64_t rows = write(part);
  part->end(rows);
  output.run.rowsOut = rows;
}

std::unique_ptr<RowWriter> makePartJoiner(Output output) { return std::make_unique<PartJoiner>(output); }

}  // namespace bobbin
