#include "os/elf.hpp"

#include <elf.h>
// Otherwise its header declares basename again, and differently.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/hash.hpp"
#include "os/files.hpp"

namespace kiln {
namespace {

/// Bytes in memory that are read as a file is.
struct ElfImage {
  std::string_view bytes;

  [[nodiscard]] int64_t size() const { return std::ssize(bytes); }
  [[nodiscard]] std::string read(int64_t offset, int64_t count) const {
    return std::string(bytes.substr(offset, count));
  }
  void read(int64_t offset, int64_t count, void* to) const { bytes.copy(static_cast<char*>(to), count, offset); }
};

template <class Record>
std::vector<Record> read_records(const auto& file, uint64_t offset, uint64_t count) {
  std::vector<Record> records(count);
  file.read(static_cast<int64_t>(offset), static_cast<int64_t>(count * sizeof(Record)), records.data());
  return records;
}

std::string read_section(const auto& file, const Elf64_Shdr& section) {
  return file.read(static_cast<int64_t>(section.sh_offset), static_cast<int64_t>(section.sh_size));
}

std::vector<Elf64_Shdr> read_sections(const auto& file) {
  if (file.size() < SELFMAG || file.read(0, SELFMAG) != ELFMAG) return {};
  const Elf64_Ehdr header = read_records<Elf64_Ehdr>(file, 0, 1)[0];
  return read_records<Elf64_Shdr>(file, header.e_shoff, header.e_shnum);
}

}  // namespace

std::string build_id(const std::string& path) {
  const InputFile file(path);
  for (const Elf64_Shdr& section : read_sections(file)) {
    if (section.sh_type != SHT_NOTE || section.sh_size < sizeof(Elf64_Nhdr)) continue;
    const Elf64_Nhdr note = read_records<Elf64_Nhdr>(file, section.sh_offset, 1)[0];
    const std::string body = read_section(file, section).substr(sizeof note);
    if (note.n_type == NT_GNU_BUILD_ID && body.starts_with("GNU")) return to_hex(body.substr(4, note.n_descsz));
  }
  return to_hex(bytes_of(sha256(file.read(0, file.size()))));
}

std::vector<ThreadLocal> thread_locals(const std::string& path) {
  const InputFile file(path);
  const std::vector<Elf64_Shdr> sections = read_sections(file);
  std::vector<ThreadLocal> found;
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_SYMTAB) continue;
    const std::string names = read_section(file, sections.at(section.sh_link));
    for (const auto& symbol : read_records<Elf64_Sym>(file, section.sh_offset, section.sh_size / sizeof(Elf64_Sym))) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_TLS) continue;
      found.push_back({&names.at(symbol.st_name), symbol.st_shndx != SHN_UNDEF, symbol.st_value, symbol.st_size});
    }
  }
  return found;
}

std::vector<std::string> symbols_in_sections(std::string_view image, std::string_view prefix) {
  const ElfImage file{image};
  const std::vector<Elf64_Shdr> sections = read_sections(file);
  std::vector<std::string> found;
  for (const Elf64_Shdr& table : sections) {
    if (table.sh_type != SHT_SYMTAB) continue;
    const std::string names = read_section(file, sections.at(table.sh_link));
    const std::string section_names =
        read_section(file, sections.at(read_records<Elf64_Ehdr>(file, 0, 1)[0].e_shstrndx));
    for (const auto& symbol : read_records<Elf64_Sym>(file, table.sh_offset, table.sh_size / sizeof(Elf64_Sym))) {
      if (symbol.st_size == 0 || symbol.st_shndx >= sections.size()) continue;
      const std::string_view section = &section_names.at(sections[symbol.st_shndx].sh_name);
      if (section.starts_with(prefix)) found.emplace_back(&names.at(symbol.st_name));
    }
  }
  return found;
}

std::string demangle(const std::string& name) {
  // The C++ runtime's demangler gives up at 1 KiB, and CuTe's names are longer. This one works on the stack.
  constexpr size_t longest = 16 << 10;
  if (!name.starts_with("_Z") || name.size() > longest) return name;
  const Handle<char*> text(cplus_demangle_v3(name.c_str(), DMGL_PARAMS | DMGL_NO_RECURSE_LIMIT), free);
  return text.get() != nullptr ? text.get() : name;
}

}  // namespace kiln
