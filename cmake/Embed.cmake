# Script: writes OUTPUT, a source file that holds each of FILES (relative to ROOT) as a string.
set(entries "")
foreach(name IN LISTS FILES)
  file(READ "${ROOT}/${name}" text)
  string(APPEND entries "    {\"${name}\"sv, R\"kiln_embedded(${text})kiln_embedded\"sv},\n")
endforeach()

file(WRITE "${OUTPUT}" "#include \"os/embedded.hpp\"

using namespace std::string_view_literals;

std::span<const kiln::EmbeddedFile> kiln::embedded_files() {
  static constexpr EmbeddedFile files[]{
${entries}  };
  return files;
}
")
