#pragma once

#include <string>
#include <string_view>

namespace tiercel::cli {

// The files of report/page as one, around the JSON of an InspectReport.
std::string FillPage(std::string_view json);

}  // namespace tiercel::cli
