#include "service/wire.hpp"
#include "base/pack.hpp"
#include "service/wire_v1.hpp"

namespace kiln {

namespace {

constexpr std::string_view job_magic = "KILNJOB\x02";
constexpr std::string_view reply_magic = "KILNRPL\x02";

template <class Variant>
std::string pack_held(const Variant& variant) {
  return std::visit([](const auto& held) { return pack_named(held); }, variant);
}

template <class Variant>
void unpack_held(Variant& variant, std::string_view bytes, PackFormat format) {
  std::visit(Unpacker{bytes, format}, variant);
}

template <class Packed>
Packed unpack_message(std::string_view bytes, std::string_view magic) {
  if (!bytes.starts_with(magic))
    fail(Status::unsupported, {}, "the message is from a later release of Kiln, or is damaged");
  return unpack<Packed>(bytes.substr(magic.size()), PackFormat::named);
}

}  // namespace

int wire_version_of(std::string_view bytes) { return bytes.starts_with("KILN") ? wire_version : 1; }

std::string pack_job(const Job& job, int version) {
  const PackedJob packed{std::string(name_of(job)), pack_held(job)};
  if (version > 1) return std::string(job_magic) + pack_named(packed);
  std::string bytes = write_job_v1(packed);
  std::string read_back;
  attempt([&] { read_back = pack_held(unpack_job(bytes)); });
  if (read_back != packed.request)
    fail(Status::unsupported, {}, "the queue has workers of an earlier release, which cannot do this job");
  return bytes;
}

Job unpack_job(std::string_view bytes) {
  const bool is_v1 = wire_version_of(bytes) == 1;
  const PackedJob packed = is_v1 ? read_job_v1(bytes) : unpack_message<PackedJob>(bytes, job_magic);
  Job job = blank_job(packed.command);
  // A setting that was passed over would give a result for another request. Version 1 had every command's fields.
  unpack_held(job, packed.request, is_v1 ? PackFormat::named : PackFormat::strictly_named);
  return job;
}

std::string pack_reply(const Job& job, const Reply& reply, int version) {
  PackedReply packed{std::string(name_of(job)), pack_held(reply.result), reply.lost_device, reply.printed,
                     reply.outputs};
  if (version > 1) return std::string(reply_magic) + pack_named(packed);
  if (const auto* compiled = std::get_if<CompileResult>(&reply.result)) packed.result = pack_named(as_run(*compiled));
  return write_reply_v1(packed);
}

Reply unpack_reply(const Job& job, std::string_view bytes) {
  PackedReply packed = wire_version_of(bytes) == 1 ? read_reply_v1(bytes, name_of(job))
                                                   : unpack_message<PackedReply>(bytes, reply_magic);
  Reply reply{blank_result(job), packed.lost_device, std::move(packed.printed), std::move(packed.outputs)};
  unpack_held(reply.result, packed.result, PackFormat::named);
  // A worker that cannot read a job does not know its kind, and sends only the reason.
  const bool is_refusal = reply.answer().error && reply.answer().spec.empty();
  if (packed.command != name_of(job) && !is_refusal)
    fail(Status::environment_error, {}, "the reply is to another kind of job");
  return reply;
}

std::string pack_device(const DeviceInfo& device) { return write_device_v1(pack_named(device)); }

DeviceInfo unpack_device(std::string_view bytes) {
  return unpack<DeviceInfo>(read_device_v1(bytes), PackFormat::named);
}

}  // namespace kiln
