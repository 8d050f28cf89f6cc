#pragma once

// A command does its work and writes its files; it prints nothing, and returns what to print.

#include "arguments.hpp"
#include "report.hpp"

namespace tercet::cli {

Report run_devices(const Arguments& arguments);
Report run_demo(const Arguments& arguments);
Report run_info(const Arguments& arguments);
Report run_convert(const Arguments& arguments);
Report run_spy(const Arguments& arguments);
Report run_warm(const Arguments& arguments);
Report run_multiply(const Arguments& arguments);
Report run_factor(const Arguments& arguments);
Report run_eig(const Arguments& arguments);
Report run_solve(const Arguments& arguments);

}  // namespace tercet::cli
