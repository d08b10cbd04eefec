#pragma once

#include <string>
#include <vector>

namespace walpost::cli {

using Table = std::vector<std::vector<std::string>>;

size_t Characters(const std::string& utf8);

// Lines with the cells in columns. Cells are made printable.
std::string Align(const Table& rows);

}  // namespace walpost::cli
