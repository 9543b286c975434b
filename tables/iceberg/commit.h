#pragma once

#include "tables/directory/publish.h"
#include "tables/iceberg/catalog.h"

namespace bobbin::iceberg {

/// Makes a transaction's changes, on top of whatever has been committed since it began unless they conflict. Its data
/// files must be in place. Never throws. It may be repeated after a crash at any point, and takes effect once.
/// Thread-safe, given a catalog to each thread.
Publication commit(Catalog& catalog, const TableFiles& files, const Changes& changes);
/// The same for what `Changes::pack` gave, with a catalog of its own. `ofFiles` is how publishing its files ended.
Publication commit(const LakeSettings& settings, Storages& storages, std::string_view packed,
                   const Publication& ofFiles = {Publication::Outcome::Published});

}  // namespace bobbin::iceberg
