#pragma once

#include <link.h>

#include <span>
#include <string>
#include <vector>

namespace bobbin {

/// A program or shared library as the loader has laid it out in this process. Any thread may use it.
class LoadedObject {
 public:
  /// The one that holds `address`. Throws if none does.
  explicit LoadedObject(const void* address);

  const std::string& path() const { return path_; }
  bool holds(const void* address) const;

  /// Differs between builds, and survives `strip` and `patchelf`.
  uint64_t fingerprint() const;

  /// Where the object's references to a function of its own lead: the contents of each slot, in its offset table or a
  /// vtable, that the loader filled in by looking up that function's name.
  std::vector<const void*> targetsOfReferencesTo(const void* function) const;

 private:
  template <typename Type>
  const Type* at(uintptr_t address) const;
  const Elf64_Phdr& segment(uint32_t type) const;
  /// 0 if the dynamic section has no such entry.
  uint64_t dynamicValue(int64_t tag) const;
  std::span<const Elf64_Rela> relocations(int64_t addressTag, int64_t sizeTag) const;

  const char* const inside_;
  std::string path_;
  uintptr_t base_ = 0;
  std::span<const Elf64_Phdr> segments_;
};

LoadedObject loadedDuckDb();

/// Such as "v1.4.3 (build 0123456789abcdef)".
std::string loadedDuckDbBuild();

}  // namespace bobbin
