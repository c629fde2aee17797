// The calls of AMD's benchmark tools. Commands, profile logs and tables of results spell the same fields.
#pragma once

#include <optional>
#include <string_view>

#include "tools/workload/fields.hpp"

namespace gemmjit {

// The tools raise strides that are too small. A log or a table holds the strides that were used.
enum class Strides { requested, used };

std::optional<Job> rocblas_job(Fields& fields, Strides strides, Findings& findings);
std::optional<Job> hipblaslt_job(Fields& fields, Strides strides, Findings& findings);

// Each reads a command from the program's name on.
std::optional<Job> read_rocblas_bench(std::string_view command, Findings& findings);
std::optional<Job> read_hipblaslt_bench(std::string_view command, Findings& findings);
std::optional<Job> read_ck_profiler(std::string_view command, Findings& findings);

// `f16_r`, `h` and the like. Marks the job if the name leaves the fp8 encoding to the GPU.
Type amd_type(std::string_view name, Job& job);

// Notes it if the record asks for less precision than gemmjit computes with.
void check_compute_type(std::string_view name, const Problem& problem, Findings& findings);

// Rejects a command that takes its problems from another file, which would otherwise be missed in silence.
void refuse_replay(Fields& fields);

// The sizes, transposes, alpha, beta and count of calls, which both libraries spell alike.
Job common_fields(Fields& fields, Strides strides);

// Raises an operand's ld, and then its stride if asked, to the least that holds its matrix.
void raise_ld(Operand& operand, Extent extent);
void raise_stride(Operand& operand, Extent extent);

}  // namespace gemmjit
