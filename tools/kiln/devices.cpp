#include "commands.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace kiln {

int devices_command(const Console& console) {
  const DeviceList list = list_devices();
  console.write(console.json ? to_json(list) : to_text(list));
  return 0;
}

}  // namespace kiln
