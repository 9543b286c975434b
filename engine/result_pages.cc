#include "engine/result_pages.h"

#include "common/units.h"
#include "duckdb/common/vector_operations/vector_operations.hpp"
#include "engine/json_writer.h"
#include "engine/postgres/data_rows.h"

namespace bobbin {

ResultPages::ResultPages(ClientContext& context, const vector<LogicalType>& types, vector<CellFormat> clientFormats,
                         std::function<void(std::string_view)> takePage)
    : context_(context), clientFormats_(std::move(clientFormats)), takePage_(std::move(takePage)) {
  std::ranges::transform(types, std::back_inserter(kinds_), cellKindOf);
  texts_.Initialize(context, vector<LogicalType>(types.size(), LogicalType::VARCHAR));
}

void ResultPages::add(DataChunk& chunk) {
  if (clientFormats_.empty()) return addAsText(chunk);
  const postgres::DataRows rows(context_, chunk, clientFormats_);
  for (idx_t row = 0; row < chunk.size(); ++row) {
    rows.append(row, page_);
    endRow();
  }
}

void ResultPages::endRow() {
  if (page_.size() >= 256 * kKiB) flush();
}

void ResultPages::addAsText(DataChunk& chunk) {
  texts_.Reset();
  texts_.SetCardinality(chunk);
  for (idx_t column = 0; column < kinds_.size(); ++column)
    duckdb::VectorOperations::Cast(context_, chunk.data[column], texts_.data[column], chunk.size());
  const auto formats = texts_.ToUnifiedFormat();
  JsonWriter json(context_);
  for (idx_t row = 0; row < chunk.size(); ++row) {
    for (idx_t column = 0; column < kinds_.size(); ++column) {
      const duckdb::UnifiedVectorFormat& format = formats[column];
      const idx_t index = format.sel->get_index(row);
      const duckdb::string_t& text = duckdb::UnifiedVectorFormat::GetData<duckdb::string_t>(format)[index];
      appendCell(page_, format.validity.RowIsValid(index)
                            ? std::optional(std::string_view(text.GetData(), text.GetSize()))
                            : std::nullopt);
      if (kinds_[column] == CellKind::Nested) appendCell(page_, json.render(chunk.GetValue(column, row)));
    }
    endRow();
  }
}

void ResultPages::flush() {
  if (!page_.empty()) takePage_(page_);
  page_.clear();
}

}  // namespace bobbin
