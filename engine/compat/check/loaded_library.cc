#include "engine/compat/check/loaded_library.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <stdexcept>

#include "duckdb.h"

namespace bobbin {
namespace {

std::vector<dl_phdr_info> everyLoadedObject() {
  std::vector<dl_phdr_info> objects;
  const auto add = [](dl_phdr_info* object, size_t, void* list) {
    static_cast<std::vector<dl_phdr_info>*>(list)->push_back(*object);
    return 0;
  };
  dl_iterate_phdr(add, &objects);
  return objects;
}

}  // namespace

LoadedObject::LoadedObject(const void* address) : inside_(static_cast<const char*>(address)) {
  for (const dl_phdr_info& object : everyLoadedObject()) {
    path_ = object.dlpi_name;
    base_ = object.dlpi_addr;
    segments_ = {object.dlpi_phdr, object.dlpi_phnum};
    if (holds(address)) return;
  }
  throw std::logic_error("an address lies in no loaded object");
}

bool LoadedObject::holds(const void* address) const {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - base_;
  return std::ranges::any_of(segments_, [&](const Elf64_Phdr& each) {
    return each.p_type == PT_LOAD && offset >= each.p_vaddr && offset < each.p_vaddr + each.p_memsz;
  });
}

uint64_t LoadedObject::fingerprint() const {
  // A build id is optional, and libduckdb's code is 35 MB. The unwinder's index is 0.5 MB and has the place of
  // every function, so any other source, compiler or option shows in it.
  const Elf64_Phdr& index = segment(PT_GNU_EH_FRAME);
  return XXH3_64bits(at<char>(base_ + index.p_vaddr), index.p_memsz);
}

std::vector<const void*> LoadedObject::targetsOfReferencesTo(const void* function) const {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(function) - base_;
  const auto* symbols = at<Elf64_Sym>(dynamicValue(DT_SYMTAB));
  // The first relocations name no symbol.
  const auto named = relocations(DT_RELA, DT_RELASZ).subspan(dynamicValue(DT_RELACOUNT));
  std::vector<const void*> targets;
  for (const auto table : {named, relocations(DT_JMPREL, DT_PLTRELSZ)}) {
    for (const Elf64_Rela& relocation : table) {
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      if (symbol.st_value == offset) targets.push_back(*at<const void*>(base_ + relocation.r_offset));
    }
  }
  return targets;
}

template <typename Type>
const Type* LoadedObject::at(uintptr_t address) const {
  const auto distance = static_cast<ptrdiff_t>(address - reinterpret_cast<uintptr_t>(inside_));
  return reinterpret_cast<const Type*>(inside_ + distance);
}

const Elf64_Phdr& LoadedObject::segment(uint32_t type) const {
  const auto found = std::ranges::find(segments_, type, &Elf64_Phdr::p_type);
  if (found == segments_.end()) throw std::runtime_error(path_ + " has no segment of type " + std::to_string(type));
  return *found;
}

const Elf64_Dyn* LoadedObject::dynamicEntry(int64_t tag) const {
  for (const auto* entry = at<Elf64_Dyn>(base_ + segment(PT_DYNAMIC).p_vaddr); entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry;
  }
  return nullptr;
}

uint64_t LoadedObject::dynamicValue(int64_t tag) const {
  // glibc has already added the base to those that are addresses.
  const Elf64_Dyn* entry = dynamicEntry(tag);
  return entry ? entry->d_un.d_val : 0;
}

bool LoadedObject::prefersOwnSymbols() const {
  return dynamicEntry(DT_SYMBOLIC) || (dynamicValue(DT_FLAGS) & DF_SYMBOLIC) != 0;
}

std::span<const Elf64_Rela> LoadedObject::relocations(int64_t addressTag, int64_t sizeTag) const {
  const size_t count = dynamicValue(sizeTag) / sizeof(Elf64_Rela);
  if (count == 0) return {};
  return {at<Elf64_Rela>(dynamicValue(addressTag)), count};
}

LoadedObject loadedDuckDb() { return LoadedObject(reinterpret_cast<const void*>(&duckdb_open)); }

std::string loadedDuckDbBuild() {
  std::array<char, 17> digits{};
  std::snprintf(digits.data(), digits.size(), "%016" PRIx64, loadedDuckDb().fingerprint());
  return std::string(duckdb_library_version()) + " (build " + digits.data() + ")";
}

}  // namespace bobbin
