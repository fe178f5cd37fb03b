// Each function throws a SetupError that names the file.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace copilot_guard::cli {

using Path = std::filesystem::path;

std::string read_bytes(const Path& path);

// UTF-8 text without a byte-order mark, with \n as its line ending.
std::string read_text(const Path& path);

// Creates the file's folders, so that a bad path is found before any work is done.
void prepare_to_write(const Path& path);

// Replaces the file in one step: an interruption leaves either the old content or the new.
void write_text(const Path& path, std::string_view content);

// The offset of the first byte that is NUL or not UTF-8, or npos.
std::size_t find_invalid_text(std::string_view bytes);

}  // namespace copilot_guard::cli
