#include "base/pack.hpp"
#include <algorithm>
#include "base/text.hpp"

namespace kiln {

Error ErrorFields::to_error() const {
  if (status <= Status::ok || status > Status::unsupported)
    fail(Status::environment_error, {}, "it has no known status");
  return {status, message, where, detail};
}

std::string_view take_name(std::string_view& names) {
  const std::string_view name = names.substr(0, names.find(','));
  names.remove_prefix(std::min(name.size() + 1, names.size()));
  return trim(name);
}

size_t Packer::reserve_number() {
  put_number(0);
  return bytes.size() - sizeof(int64_t);
}

void Packer::set_number(size_t place, size_t number) { std::memcpy(&bytes[place], &number, sizeof(int64_t)); }

size_t Packer::begin_field(std::string_view name) {
  put_string(name);
  return reserve_number();
}

void Packer::put_number(int64_t number) { bytes.append(reinterpret_cast<const char*>(&number), sizeof number); }

void Packer::put_string(std::string_view text) {
  put_number(std::ssize(text));
  bytes.append(text);
}

NamedFields::NamedFields(Unpacker& from) {
  for (int64_t left = from.number(); left > 0; --left) {
    const std::string_view name = from.string();
    fields_.emplace_back(name, from.string());
  }
}

std::optional<std::string_view> NamedFields::take(std::string_view name) {
  for (auto& [known, packed] : fields_) {
    if (known == name) return std::exchange(packed, {});
  }
  return std::nullopt;
}

void NamedFields::refuse_the_rest() const {
  for (const auto& [name, packed] : fields_) {
    if (packed.find_first_not_of('\0') == std::string_view::npos) continue;
    fail(Status::unsupported, {}, "the job sets '{}', which this worker's release of Kiln lacks", name.substr(0, 64));
  }
}

std::string_view Unpacker::take(size_t count) {
  if (count > rest.size()) fail(Status::environment_error, {}, "a packed record is cut short");
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

int64_t Unpacker::number() {
  int64_t value = 0;
  std::memcpy(&value, take(sizeof value).data(), sizeof value);
  return value;
}

}  // namespace kiln
