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
  /// vtable, that the loader filled in by looking up that function's name. A slot that is bound on its first call leads
  /// to a stub in the object until then.
  std::vector<const void*> targetsOfReferencesTo(const void* function) const;
  /// Whether the loader looks for names in the object before it looks in the program, as `-Bsymbolic` asks.
  bool prefersOwnSymbols() const;

 private:
  template <typename Type>
  const Type* at(uintptr_t address) const;
  const Elf64_Phdr& segment(uint32_t type) const;
  const Elf64_Dyn* dynamicEntry(int64_t tag) const;
  /// 0 if the dynamic section has no such entry.
  uint64_t dynamicValue(int64_t tag) const;
  std::span<const Elf64_Rela> relocations(int64_t addressTag, int64_t sizeTag) const;

  const char* const inside_;
  std::string path_;
  uintptr_t base_ = 0;
  std::span<const Elf64_Phdr> segments_;
};

LoadedObject loadedDuckDb();

/// Such as "v1.4.4 (build 0123456789abcdef)".
std::string loadedDuckDbBuild();

}  // namespace bobbin
