// The file's format. Every later release must open version 1 whole: add to it, and never change what is there.
#pragma once

#include "cache/sqlite.hpp"

namespace gemmjit::cache {

constexpr int format_version = 1;

// Throws a Failure unless the file is a cache in a format that we know. With write access, an empty file becomes one.
void expect_format(Database& database, Access access);

}  // namespace gemmjit::cache
