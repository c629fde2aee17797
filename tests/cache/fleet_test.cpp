// Many processes, killed processes, and a server between machines.
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <list>
#include <random>

#include "cache/repair.hpp"
#include "command.hpp"
#include "supply.hpp"
#include "tools/cache/redis.hpp"

using namespace gemmjit;
using namespace gemmjit::testing;
using namespace std::chrono_literals;

namespace {

// A socket of our own on a free loopback port. Until it listens, connections to it are refused.
class Port {
 public:
  Port() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    REQUIRE(bind(fd, reinterpret_cast<sockaddr*>(&address), size) == 0);
    getsockname(fd, reinterpret_cast<sockaddr*>(&address), &size);
    number = std::to_string(ntohs(address.sin_port));
  }
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  ~Port() { close(fd); }

  int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::string number;
};

std::string url_of(const std::string& port, const std::string& password = "s3cr%40t") {
  return "redis://:" + password + "@127.0.0.1:" + port;
}

void check_refused(const std::string& path, const Words& words, const std::string& cause) {
  const std::string before = read_file(path);
  const Result result = run(path, Words{"cache"} + words);
  CAPTURE(result.err);
  CHECK(result.status != 0);
  CHECK(contains(result.err, cause));
  CHECK_FALSE(contains(result.out + result.err, "s3cr"));
  CHECK((read_file(path) == before));
}

}  // namespace

TEST_CASE("32 processes on one empty cache compile 20 problems once") {
  const TempFolder folder;
  std::list<Running> processes;
  for (int i = 0; i < 32; ++i) processes.emplace_back(warm_words(20) + Words{"--cache", folder / "new/k.db"});
  int compiled = 0;
  for (Running& process : processes) {
    const Result result = process.finish();
    CHECK(result.status == 0);
    CHECK(result.err == "");
    compiled += result.number("compiled");
  }
  CHECK(compiled == 20);
}

TEST_CASE("so do 32 applications") {
  const TempFolder folder;
  constexpr int failure = 100;
  std::array<pid_t, 32> children{};
  for (pid_t& child : children) {
    child = start_child([&] {
      User user({.cache = folder / "new/k.db"});
      int compiled = 0;
      for (int m = 1; m <= 20; ++m) compiled += user.get(m) ? 1 : 0;
      return user.wrong == 0 && user.warnings.empty() ? compiled : failure;
    });
  }
  int compiled = 0;
  for (const pid_t child : children) compiled += std::abs(exit_status(child));
  CHECK(compiled == 20);
}

TEST_CASE("200 kills of warm and import lose nothing that was reported as stored") {
  const TempFolder folder;
  const std::string path = folder / "k.db";
  constexpr int count = 12;
  const auto words = [&](int round) {
    const Words import{"cache", "import", "--json", folder / "other.db"};
    return (round % 2 == 0 ? warm_words(count) + Words{"-v"} : import) + Words{"--cache", path};
  };
  run(folder / "other.db", warm_words(count, 100));
  const std::vector<std::string> imported = keys_in(folder / "other.db");

  std::array<std::chrono::nanoseconds, 2> lifetimes{};
  for (const int round : {0, 1}) {
    const auto start = std::chrono::steady_clock::now();
    REQUIRE(Running(words(round)).finish().status == 0);
    lifetimes.at(round) = std::chrono::steady_clock::now() - start;
  }
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp,cert-msc32-c)
  std::vector<std::string> reported;
  int in_transaction = 0;
  for (int round = 0, kills = 0; kills < 200; ++round) {
    if (round % 4 == 0) {
      fs::remove(path);
      reported.clear();
    }
    Running process(words(round));
    std::this_thread::sleep_for(lifetimes.at(round % 2) * (random() % 1000) / 1000);
    const Result result = process.kill_now();
    kills += result.status == -1 ? 1 : 0;
    in_transaction += fs::exists(path + "-journal") ? 1 : 0;
    for (size_t at = 0; (at = result.err.find("stored ", at + 1)) != std::string::npos;) {
      reported.push_back(result.err.substr(at + 7, 12));
    }
    if (round % 2 == 1 && result.status == 0) reported.insert(reported.end(), imported.begin(), imported.end());

    const cache::Verdict verdict = cache::verify(path);
    REQUIRE(verdict.faults.empty());
    const std::vector<std::string> keys = verdict.kernels > 0 ? keys_in(path) : std::vector<std::string>{};
    const auto there = [&](const std::string& start) {
      return std::ranges::any_of(keys, [&](const std::string& key) { return key.starts_with(start); });
    };
    REQUIRE(std::ranges::all_of(reported, there));
    REQUIRE(std::ranges::count_if(imported, there) % count == 0);
  }
  CHECK(files_with(folder / "", "damaged").empty());
  MESSAGE(in_transaction, " of the kills left a journal");
}

TEST_CASE("four shards meet in Redis") {
  if (Running({"--version"}, "redis-server").finish().status != 0) {
    MESSAGE("skipped: redis-server is not installed");
    return;
  }
  const TempFolder folder;
  const std::string port = Port().number;
  const std::string url = url_of(port);
  const Running server(
      {"--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder / "", "--requirepass", "s3cr@t"},
      "redis-server");
  REQUIRE(eventually([&] { return failure_of([&] { Redis(parse_redis_url(url), 1s); }).empty(); }));

  for (const std::string shard : {"1", "2", "3", "4"}) {
    CHECK(run(folder / shard, warm_words(20) + Words{"--shard", shard + "/4"}).number("compiled") == 5);
    fill(folder / shard, 0);
    CHECK(run(folder / shard, {"cache", "push", url, "--json"}).number("kernels") == 5);
  }
  CHECK(run(folder / "1", {"cache", "push", url, "--json"}).number("kernels") == 0);
  CHECK(run(folder / "1", warm_words(20) + Words{"--check"}).status == 1);
  CHECK(run(folder / "all", {"cache", "pull", url, "--target", "gfx942", "--json"}).number("kernels") == 0);
  const ScopedVariable password("GEMMJIT_REDIS_PASSWORD", "s3cr@t");
  CHECK(run(folder / "all", {"cache", "pull", "redis://127.0.0.1:" + port, "--json"}).out ==
        "{\"kernels\":20,\"problems\":1,\"tuned_plans\":1}\n");
  CHECK(run(folder / "all", warm_words(20) + Words{"--check"}).status == 0);

  check_refused(folder / "1", {"pull", url_of(port, "s3crooked")}, "refused the user or password");
  Redis redis(parse_redis_url(url), 1s);
  redis.string({"EVAL", "redis.call('HSET', 'gemmjit:1:plans', 'gfx90a@104 x', 'rubbish') return ''", "0"});
  check_refused(folder / "1", {"pull", url}, "holds a damaged entry");
  redis.expect({"FLUSHALL"}, "OK");
  redis.expect({"SET", "gemmjit:1:kernels", "not a hash"}, "OK");
  check_refused(folder / "1", {"push", url}, "WRONGTYPE");
  CHECK(redis.strings({"KEYS", "*"}).size() == 1);
}

TEST_CASE("a server that is down, slow or talks rubbish changes nothing") {
  const TempFolder folder;
  const std::string path = folder / "k.db";
  run(path, warm_words(1));
  for (const std::string verb : {"push", "pull"}) {
    const Port port;
    const Words words{verb, url_of(port.number), "--timeout", "0.3"};
    check_refused(path, words, "cannot be reached");
    listen(port.fd, 1);
    for (const auto& [reply, cause] :
         {std::pair("HTTP/1.1 400 s3cr@t\r\n", "does not speak the Redis protocol"), std::pair("+OK\r\n:7\r\n", "PING"),
          std::pair("$100\r\nhalf", "did not answer")}) {
      std::jthread server([&port, text = std::string(reply)] {
        const int client = accept(port.fd, nullptr, nullptr);
        send(client, text.data(), text.size(), MSG_NOSIGNAL);
        for (char byte = 0; read(client, &byte, 1) > 0;) {
        }
        close(client);
      });
      check_refused(path, words, cause);
    }
  }
  check_refused(path, {"pull", "redis://:s3cr@127.0.0.1:port"}, "has a bad port");
}
