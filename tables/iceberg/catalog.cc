#include "tables/iceberg/catalog.h"

#include "common/frame.h"

namespace bobbin::iceberg {

std::unique_ptr<Catalog> openCatalog(const LakeSettings& settings, const TableFiles& files) {
  return settings.isRest() ? openRestCatalog(settings, files) : openSqlCatalog(settings, files);
}

std::string directoryNameOf(const std::string& name) {
  constexpr size_t kLongest = 100;
  std::string plain = name.substr(0, kLongest);
  std::ranges::replace_if(plain, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '_'; }, '_');
  return plain == name && !name.empty() ? name : fmt::format("{}.{:016x}", plain, checksum(name));
}

}  // namespace bobbin::iceberg
