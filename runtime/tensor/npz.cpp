// NumPy's .npz: a zip archive of .npy files, stored or compressed.
#include <minizip/unzip.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "tensor/formats.hpp"

namespace kiln {
namespace {

constexpr std::string_view member_ending = ".npy";

class Archive {
 public:
  explicit Archive(const InputFile& file) {
    unzFile opened = unzOpen64(file.own_path().c_str());
    if (opened == nullptr) reject({}, "the zip archive is damaged or cut short");
    zip_ = {opened, unzClose};
  }

  /// Stops at the first entry for whose name `visit` gives true, and says whether there was one.
  bool seek(const std::function<bool(const std::string&)>& visit) {
    for (int status = unzGoToFirstFile(zip_.get()); status != UNZ_END_OF_LIST_OF_FILE;
         status = unzGoToNextFile(zip_.get())) {
      std::array<char, 1024> name{};
      require(status == UNZ_OK);
      require(unzGetCurrentFileInfo64(zip_.get(), &entry_, name.data(), name.size() - 1, nullptr, 0, nullptr, 0) ==
              UNZ_OK);
      if (visit(name.data())) return true;
    }
    return false;
  }

  Array read_entry(const Limits& limits) {
    if ((entry_.flag & 1) != 0) reject({}, "it is encrypted");
    if (entry_.compression_method != 0 && entry_.compression_method != Z_DEFLATED) {
      reject({}, "it is compressed with zip method {}; save it with numpy.savez_compressed", entry_.compression_method);
    }
    require(entry_.uncompressed_size <= INT64_MAX && unzOpenCurrentFile(zip_.get()) == UNZ_OK);
    const auto read = [&](void* to, int64_t count) {
      for (int64_t done = 0; done < count;) {
        const int got = unzReadCurrentFile(zip_.get(), static_cast<char*>(to) + done,
                                           static_cast<unsigned>(std::min<int64_t>(count - done, 1 << 30)));
        require(got > 0);
        done += got;
      }
    };
    Array array = read_npy_stream({static_cast<int64_t>(entry_.uncompressed_size), read}, limits);
    if (unzCloseCurrentFile(zip_.get()) != UNZ_OK) reject({}, "its checksum is wrong, so the file is damaged");
    return array;
  }

 private:
  static void require(bool sound) {
    if (!sound) reject({}, "the zip archive is damaged or empty");
  }

  Handle<unzFile> zip_;
  unz_file_info64 entry_{};
};

}  // namespace

std::vector<std::string> list_npz(const InputFile& file) {
  std::vector<std::string> members;
  Archive(file).seek([&](const std::string& name) {
    if (name.ends_with("/data.pkl"))
      reject({}, "this is from torch.save, which writes a pickle; save safetensors or .npy");
    if (name.starts_with("xl/")) reject({}, "this is an Excel workbook; save the sheet as CSV");
    // macOS adds a "._" twin of each file to the archives that it makes.
    if (name.ends_with(member_ending) && !base_name(name).starts_with("._")) {
      members.push_back(name.substr(0, name.size() - member_ending.size()));
    }
    return false;
  });
  return members;
}

Array read_npz(const InputFile& file, const std::string& member, const Limits& limits) {
  Archive archive(file);
  return with_error_prefix(kiln::format("in '{}': ", member), [&] {
    const std::string wanted = member + std::string(member_ending);
    if (!archive.seek([&](const std::string& name) { return name == wanted; })) reject({}, "there is no such member");
    return archive.read_entry(limits);
  });
}

}  // namespace kiln
