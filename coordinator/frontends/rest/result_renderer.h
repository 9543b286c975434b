#pragma once

#include <functional>
#include <optional>

#include "common/file.h"

namespace bobbin {

/// Pages is the stored file as it is, which has each column's type.
enum class ResultFormat : uint8_t { Table, Csv, Json, JsonLines, Pages };

std::optional<ResultFormat> parseResultFormat(std::string_view name);
const char* contentTypeOf(ResultFormat format);

/// Passes the first `maxRows` rows of a stored result to `write`, a piece at a time, in bounded memory.
void renderResult(const fs::path& file, ResultFormat format, uint64_t maxRows,
                  const std::function<void(std::string_view)>& write);

}  // namespace bobbin
