#include "tools/serve/log.h"

#include <chrono>
#include <cstdio>
#include <string>

#include "tools/serve/json_text.h"

namespace tiercel::serve {

void Log(const char* level, const char* event, std::initializer_list<LogField> fields) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  std::string line = "{\"time\":";
  AppendReal(std::chrono::duration<double>(now).count(), line);
  line += ",\"level\":" + Quoted(level) + ",\"event\":" + Quoted(event);
  for (const auto& [key, value] : fields) {
    line += "," + Quoted(key) + ":";
    if (const auto* text = std::get_if<std::string_view>(&value)) line += Quoted(*text);
    if (const auto* integer = std::get_if<int>(&value)) line += std::to_string(*integer);
    if (const auto* real = std::get_if<double>(&value)) AppendReal(*real, line);
  }
  std::fputs((line + "}\n").c_str(), stderr);
}

}  // namespace tiercel::serve
