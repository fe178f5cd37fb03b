#include "cli/files.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unicode/utf8.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>

#include "cli/errors.hpp"

namespace copilot_guard::cli {
namespace {

constexpr std::size_t max_file_bytes = 256'000'000;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

[[noreturn]] void fail(std::string_view verb, const Path& path, int error = errno) {
  throw SetupError(fmt::format("cannot {} {}: {}", verb, path.string(), std::strerror(error)));
}

std::string with_unix_line_endings(std::string text) {
  if (text.find('\r') == std::string::npos) return text;
  std::string converted;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\r' || text[at + 1] != '\n') converted += text[at] == '\r' ? '\n' : text[at];
  }
  return converted;
}

// Such as /dev/stdout or a named pipe, which a rename would destroy.
bool is_stream(const Path& path) {
  std::error_code ignored;
  return path.string().starts_with("/dev/std") || std::filesystem::is_other(path, ignored);
}

}  // namespace

std::size_t find_invalid_text(std::string_view bytes) {
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
  for (std::size_t at = 0; at < bytes.size();) {
    const std::size_t start = at;
    UChar32 character = 0;
    U8_NEXT(data, at, bytes.size(), character);
    if (character <= 0) return start;
  }
  return std::string_view::npos;
}

std::string read_bytes(const Path& path) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail("read", path);
  std::string bytes;
  std::array<char, 65536> chunk;
  while (const std::size_t size = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    bytes.append(chunk.data(), size);
    if (bytes.size() > max_file_bytes) {
      throw SetupError(fmt::format("{} is over the limit of {} bytes", path.string(), max_file_bytes));
    }
  }
  if (std::ferror(file.get()) != 0) fail("read", path);
  return bytes;
}

std::string read_text(const Path& path) {
  std::string text = with_unix_line_endings(read_bytes(path));
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  if (const std::size_t at = find_invalid_text(text); at != std::string::npos) {
    throw SetupError(fmt::format("{}:{}: this is not UTF-8 text; save the file as UTF-8", path.string(),
                                 1 + std::count(text.begin(), text.begin() + at, '\n')));
  }
  return text;
}

void prepare_to_write(const Path& path) {
  if (is_stream(path)) return;
  const Path folder = std::filesystem::absolute(path).parent_path();
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail("write", path, error.value());
  if (std::filesystem::is_directory(path, error)) fail("write", path, EISDIR);
  if (access(folder.c_str(), W_OK) != 0) fail("write", path);
}

void write_text(const Path& path, std::string_view content) {
  prepare_to_write(path);
  const bool stream = is_stream(path);
  const Path target = stream ? path : std::filesystem::weakly_canonical(path);
  const Path draft = stream ? path : Path(target.string() + ".tmp");
  const File file(std::fopen(draft.c_str(), stream ? "abe" : "wbe"));
  if (!file) fail("write", path);
  const bool written =
      std::fwrite(content.data(), 1, content.size(), file.get()) == content.size() && std::fflush(file.get()) == 0;
  if (stream) {
    if (!written) fail("write", path);
    return;
  }
  if (struct stat old{}; written && stat(target.c_str(), &old) == 0) fchmod(fileno(file.get()), old.st_mode & 0777);
  if (!written || fsync(fileno(file.get())) != 0 || std::rename(draft.c_str(), target.c_str()) != 0) {
    const int error = errno;
    std::remove(draft.c_str());
    fail("write", path, error);
  }
}

}  // namespace copilot_guard::cli
