#include "jit/planner.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <map>

#include "jit/error.hpp"
#include "jit/problem_text.hpp"
#include "jit/render.hpp"
#include "tools/bench/random_problems.hpp"

namespace gemmjit {
namespace {

Plan h100_plan(const std::string& line) { return choose_plan(parse_problem(line), parse_target("h100")); }

void check_launchable(const Schedule& launches) {
  CHECK(launches.scratch_bytes <= max_scratch_bytes);
  for (const Launch& launch : launches.launches) {
    CHECK((launch.grid[0] > 0 && launch.grid[0] % launch.cluster == 0 && launch.cluster <= 8));
    CHECK((launch.threads <= 1024 && launch.shared_bytes <= 227 * 1024));
    for (const TensorMap& map : launch.maps) {
      CHECK((map.box[0] * map.element_bytes == static_cast<uint32_t>(map.swizzle) && map.box[1] >= 1 &&
             map.box[1] <= 256));
      CHECK((map.strides[0] % 16 == 0 && map.strides[1] % 16 == 0 && map.offset % 16 == 0));
    }
  }
}

}  // namespace

TEST_CASE("targets are read from cards, architectures and AMD's suffixes") {
  CHECK(to_string(parse_target("mi300a")) == "gfx942@228");
  CHECK(to_string(parse_target("gfx90a:sramecc+:xnack-")).starts_with("gfx90a@"));
  CHECK(to_string(parse_target("sm_90@114")) == "sm_90a@114");
  CHECK_THROWS_WITH_AS(parse_target("voodoo"), doctest::Contains("unknown target 'voodoo'"), Error);
  CHECK_THROWS_WITH_AS(parse_target("gfx942@0"), doctest::Contains("compute units"), Error);
}

TEST_CASE("a plan's text names what is wrong with it") {
  CHECK_THROWS_WITH_AS(parse_plan("warp,tile=1x1x1"), doctest::Contains("unknown kernel family 'warp'"), Error);
  CHECK_THROWS_WITH_AS(parse_plan("wgmma,tiles=1"), doctest::Contains("unknown plan knob 'tiles'"), Error);
  CHECK_THROWS_WITH_AS(parse_plan("wgmma,tile=64x64"), doctest::Contains("3 numbers"), Error);
}

TEST_CASE("every candidate can be launched, survives its text, and ranks no better than the choice") {
  for (const char* name : {"h100", "h100-pcie", "sm_90a@7", "a100", "rtx5090", "mi300x"}) {
    const Target target = parse_target(name);
    for (const Problem& problem : random_problems(7, 60)) {
      INFO(name, " ", to_string(problem));
      const std::vector<Candidate> all = candidates(problem, target);
      CHECK(choose_plan(problem, target) == all.front().plan);
      CHECK(std::ranges::is_sorted(all, {}, [](const Candidate& c) { return c.estimate.us; }));
      for (const Candidate& candidate : all) {
        CHECK(parse_plan(to_string(candidate.plan)) == candidate.plan);
        CHECK_FALSE(has_foreign_knob(candidate.plan));
        check_launchable(schedule(problem, target, candidate.plan));
      }
    }
  }
}

TEST_CASE("a plan with any knobs is refused or can be launched") {
  Dice dice(11);
  const Target target = parse_target("h100");
  for (const Problem& problem : random_problems(9, 200)) {
    const Plan chosen = choose_plan(problem, target);
    for (int Plan::*knob : {&Plan::tile_m, &Plan::tile_n, &Plan::tile_k, &Plan::stages, &Plan::split_k, &Plan::raster,
                            &Plan::waves_m, &Plan::waves_n, &Plan::waves_k, &Plan::cluster_m, &Plan::cluster_n}) {
      Plan plan = chosen;
      plan.*knob = dice.pick({1, 2, 3, 7, 8, 24, 64, 100, 512, 65536});
      INFO(to_string(problem), " plan=", to_string(plan));
      if (refusal(problem, target, plan).empty()) check_launchable(schedule(problem, target, plan));
    }
  }
}

TEST_CASE("each kind of problem gets the family that was made for it") {
  CHECK(h100_plan("m=4096 n=4096 k=4096 type=bf16").family->name == "wgmma");
  CHECK(h100_plan("m=4096 n=4096 k=4096 type=f32").family->name == "bf16x3");
  CHECK(h100_plan("m=4096 n=4096 k=4096 type=f32 precision=strict").family->name == "fma");
  CHECK(h100_plan("m=4096 n=4096 k=2 type=f32").family->name == "thin");
  CHECK(h100_plan("m=16 n=16 k=100000 type=f16 op=TN").split_k > 8);
  for (const char* card : {"a100", "rtx3090", "l4", "b200", "rtx5090", "t4"}) {
    const Plan plan = choose_plan(parse_problem("m=4096 n=4096 k=4096 type=bf16"), parse_target(card));
    CHECK(plan.family->name == (card == std::string_view("t4") ? "portable" : "mma"));
  }
}

TEST_CASE("an A100 gets f32 from bf16 terms, and a GeForce by plain FMA") {
  const Problem f32 = parse_problem("m=4096 n=4096 k=4096");
  CHECK(choose_plan(f32, parse_target("a100")).terms == 1);
  CHECK(choose_plan(f32, parse_target("rtx4090")).terms == 0);
}

TEST_CASE("a GPU that imitates an older card keeps to that card's limits") {
  const Target target = parse_target("rtx4090/h100");
  CHECK(to_string(target) == "rtx4090/sm_90a@132");
  CHECK(parse_target(to_string(target)) == target);
  const Problem problem = parse_problem("m=512 n=256 k=8192 type=bf16");
  for (const Candidate& candidate : candidates(problem, target)) {
    for (const Launch& launch : schedule(problem, target, candidate.plan).launches)
      CHECK((launch.shared_bytes <= 99 * 1024 && launch.cluster == 1 && !launch.starts_early));
  }
  for (const char* text : {"h100/a100", "a100/rtx4090", "rtx4090/a100", "a100/a100", "t4/h100", "a100/mi300x"})
    CHECK_THROWS_WITH_AS(parse_target(text), doctest::Contains("cannot imitate"), Error);
}

TEST_CASE("an H20 is told from an H100, and gets f32 by plain FMA") {
  const Problem f32 = parse_problem("m=4096 n=4096 k=4096");
  for (const auto& [units, device, text, ahead] : {std::tuple{"sm_90@78", "NVIDIA H20", "sm_90a@78", false},
                                                   {"sm_90@26", "NVIDIA H20-3e MIG 2g.35gb", "h20@26", false},
                                                   {"sm_90@26", "NVIDIA H200 MIG 2g.35gb", "sm_90a@26", true},
                                                   {"sm_90@114", "NVIDIA H100 PCIe", "sm_90a@114", true},
                                                   {"sm_90@132", "NVIDIA H200", "sm_90a@132", true}}) {
    const Target target = parse_target(units, device);
    CHECK(to_string(target) == text);
    CHECK(parse_target(text) == target);
    CHECK(target.card->ahead == ahead);
    CHECK(choose_plan(f32, target).family->name == (ahead ? "bf16x3" : "fma"));
  }
}

TEST_CASE("threads divide a tiny problem's K, unless its plan has to serve any n") {
  const auto plan_for = [](const char* line) { return choose_plan(parse_problem(line), parse_target("h100")); };
  CHECK(plan_for("m=2 n=16 k=768 op=TN").family->name == "thin");
  CHECK(plan_for("m=16 n=262144 k=24 type=bf16 op=NT batch_invariant=1").family->name != "thin");
}

TEST_CASE("a layer along K needs a second stage for plain operands, or it would wait for itself") {
  const auto refusal_of = [](const char* plan) {
    return refusal(parse_problem("m=128 n=64 k=1024 type=bf16 op=TN"), parse_target("h100"), parse_plan(plan));
  };
  CHECK(refusal_of("wgmma,tile=64x64x64,stages=2,waves=1x1x2").starts_with("the pipeline needs two stages"));
  CHECK(refusal_of("wgmma,tile=64x64x64,stages=4,waves=1x1x2").empty());
}

TEST_CASE("a family refuses a knob that it lacks") {
  const Problem problem = parse_problem("m=256 n=256 k=256 type=f16");
  const Target target = parse_target("h100");
  CHECK(refusal(problem, target, parse_plan("wgmma,tile=64x64x64,stages=3")).empty());
  CHECK(refusal(problem, target, parse_plan("wgmma,tile=64x64x64,stages=3,chiplets=2")) ==
        "it turns a knob that its family lacks");
}

TEST_CASE("an AMD architecture that we do not know gets the portable family, whatever its number is near") {
  const auto family = [](const std::string& arch, const char* line) {
    return choose_plan(parse_problem(line), parse_target(arch + "@16")).family->name;
  };
  for (const std::string arch :
       {"gfx1170", "gfx1171", "gfx1172", "gfx1104", "gfx1202", "gfx1250", "gfx1310", "gfx951"}) {
    CAPTURE(arch);
    CHECK(family(arch, "m=4096 n=4096 k=4096 type=f16") == "portable");
    CHECK(family(arch, "m=4096 n=1 k=4096 type=f16 op=TN") == "portable");
  }
  for (const std::string arch : {"gfx1103", "gfx1151", "gfx1200"}) {
    CHECK(family(arch, "m=4096 n=4096 k=4096 type=f16") == "wmma");
  }
}

TEST_CASE("a problem that shares the card is planned for its units, with no clusters") {
  const Target h100 = parse_target("h100");
  for (const std::string line : {"m=1280 n=8 k=5120 type=bf16 op=TN", "m=8192 n=8192 k=8192 type=bf16",
                                 "m=768 n=200 k=3072 type=f32", "m=512 n=512 k=8192 type=f16 batch_invariant=1"}) {
    CAPTURE(line);
    CHECK(h100_plan(line + " units=132") == h100_plan(line));
    CHECK(h100_plan(line + " units=5000000000") == h100_plan(line));
    for (const char* units : {" units=1", " units=20", " units=131"}) {
      const Problem problem = parse_problem(line + units);
      for (const Candidate& candidate : candidates(problem, h100)) {
        for (const Launch& launch : schedule(problem, h100, candidate.plan).launches) REQUIRE(launch.cluster == 1);
      }
    }
  }
  const Problem shared = parse_problem("m=8192 n=8192 k=8192 type=bf16 units=100");
  const std::string plan = "wgmma,tile=128x256x64,stages=4,waves=2x1x1";
  CHECK(schedule(shared, h100, parse_plan(plan)).launches.front().grid[0] == 100);
  CHECK(refusal(shared, h100, parse_plan(plan + ",split=2,incluster=1")).starts_with("on a shared card"));
}

TEST_CASE("a long stream is dealt out in whole clusters, and other work is left to blocks that stay") {
  const auto blocks = [](const std::string& sizes, const std::string& cluster) {
    const Plan plan = parse_plan("wgmma,tile=128x160x64,stages=4,waves=2x1x1,cluster=" + cluster);
    const Schedule launches = schedule(parse_problem(sizes + " type=bf16 op=TN"), parse_target("h100"), plan);
    check_launchable(launches);
    return launches.launches.front().grid[0];
  };
  CHECK(blocks("m=400136 n=160 k=192", "2x1") == 1044);  // 3128 tiles, three to a block, in whole clusters
  CHECK(blocks("m=128 n=400008 k=192", "1x2") > 132);
  CHECK(blocks("m=16 n=250008 k=256", "1x1") > 132);
  CHECK(blocks("m=400008 n=320 k=160", "1x1") > 132);
  CHECK(blocks("m=400008 n=320 k=160", "1x2") == 132);
  CHECK(blocks("m=400008 n=160 k=1024", "2x1") == 132);
  CHECK(blocks("m=40008 n=160 k=192", "2x1") == 132);
}

TEST_CASE("batch-invariant plans add alike whatever n is") {
  for (const std::string type : {"bf16", "f32"}) {
    const std::string rest = " m=1280 k=5120 op=TN batch_invariant=1 type=" + type;
    for (const int n : {2, 33, 700, 100000}) {
      CHECK(adds_alike(Problem{}, h100_plan("n=" + std::to_string(n) + rest), h100_plan("n=1" + rest)));
    }
  }
}

TEST_CASE("batch invariance serves any alignment and batch") {
  for (const std::string rest :
       {"type=bf16 op=TN align_b=2", "type=f16 align_a=2", "type=f32 align_a=4", "type=i8 batch=17"}) {
    for (const std::string size : {"m=512 n=5000", "m=16 n=70000", "m=4096 n=8", "m=1536 n=1"}) {
      CHECK_NOTHROW(h100_plan(size + " k=4096 batch_invariant=1 " + rest));
    }
  }
}

TEST_CASE("batch invariance serves an odd n where a sum leaves it one plan") {
  for (int m = 8000; m < 12000; m += 88) {
    CHECK_NOTHROW(h100_plan("m=" + std::to_string(m) +
                            " n=3 k=9528 type=bf16 op=TT batch_invariant=1 epilogue='d = x; s = sum(x * x)' "
                            "outputs=s:column:f32"));
  }
}

// Dispatch finds loaded kernels by name, and tells the driver of their shared memory once.
TEST_CASE("open kernels of one name have one source and one size of shared memory") {
  const Target target = parse_target("h100");
  std::map<std::string, std::pair<std::string, uint32_t>> by_name;
  int repeats = 0;
  for (const Problem& problem : random_problems(3, 1500)) {
    const Plan plan = choose_plan(problem, target);
    const Source source = render(problem, target, plan, Form::open);
    const std::pair kernel{source.text,
                           schedule(problem, target, plan).launches.at(plan.pack != 0 ? 1 : 0).shared_bytes};
    const auto [known, added] = by_name.emplace(source.name, kernel);
    repeats += added ? 0 : 1;
    CHECK_MESSAGE((known->second == kernel), source.name);
  }
  CHECK(repeats > 20);
}

TEST_CASE("an open kernel with block scales does not depend on where a gate's halves start") {
  const Target target = parse_target("h100");
  const std::string rest =
      " n=512 k=1024 type=e4m3 op=TN scale_a=128x128 scale_b=1x128 gate=halves epilogue='d = gate * up'";
  const Problem even = parse_problem("m=1024" + rest), odd = parse_problem("m=1056" + rest);
  int compared = 0;
  for (const Candidate& c : candidates(odd, target)) {
    if (kernel_name(even, c.plan, Form::open) != kernel_name(odd, c.plan, Form::open)) continue;
    ++compared;
    CHECK_MESSAGE((render(even, target, c.plan, Form::open).text == render(odd, target, c.plan, Form::open).text),
                  kernel_name(odd, c.plan, Form::open));
  }
  CHECK(compared > 0);
}

}  // namespace gemmjit
