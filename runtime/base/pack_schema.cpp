#include "base/pack_schema.hpp"
#include "base/text.hpp"

namespace kiln {

namespace {

struct SchemaField {
  explicit SchemaField(std::string_view text)
      : name(text.substr(0, text.find(':'))), type(text.substr(name.size() + 1)) {
    const size_t equals = type.find('=');
    if (equals == std::string_view::npos) return;
    absent = parse_integer(type.substr(equals + 1)).value();
    type = type.substr(0, equals);
  }

  std::string_view name;
  std::string_view type;
  int64_t absent = 0;  // as a number, a length, a flag or a count of fields
};

/// Copies values from one form to the other.
struct Converter {
  PackSchema schema;
  Packer to;

  void copy(Unpacker& from, std::string_view type) {
    if (type == "number") return to(from.number());
    if (type == "text") return to(from.string());
    if (type[0] != '*' && type[0] != '?') return copy_struct(from, type);
    const int64_t count = from.number();
    to(count);
    for (int64_t left = type[0] == '*' ? count : int64_t{count != 0}; left > 0; --left) copy(from, type.substr(1));
  }

  void copy_struct(Unpacker& from, std::string_view type) {
    const std::vector<std::string_view> fields = split(find_named(schema, type)->fields, ' ');
    if (!contains(fields[0], ":")) {
      for (const std::string_view field : fields) copy(from, field);
    } else if (to.format == PackFormat::named) {
      add_names(from, fields);
    } else {
      drop_names(from, fields);
    }
  }

  void add_names(Unpacker& from, const std::vector<std::string_view>& fields) {
    to(fields.size());
    for (const std::string_view text : fields) {
      const SchemaField field(text);
      const size_t place = to.begin_field(field.name);
      copy(from, field.type);
      to.end_field(place);
    }
  }

  void drop_names(Unpacker& from, const std::vector<std::string_view>& fields) {
    NamedFields named(from);
    for (const std::string_view text : fields) {
      const SchemaField field(text);
      const std::string absent = pack(field.absent);
      Unpacker value{named.take(field.name).value_or(absent)};
      copy(value, field.type);
    }
  }
};

}  // namespace

std::string to_named(Unpacker& from, std::string_view type, PackSchema schema) {
  Converter converter{schema, {PackFormat::named}};
  converter.copy(from, type);
  return std::move(converter.to.bytes);
}

std::string to_positional(std::string_view named, std::string_view type, PackSchema schema) {
  Converter converter{schema, {PackFormat::positional}};
  Unpacker from{named};
  converter.copy(from, type);
  return std::move(converter.to.bytes);
}

}  // namespace kiln
