// A connection to Redis or Valkey. Every failure is an Error that names the server, and none shows the password.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

struct redisContext;
struct redisReply;

namespace gemmjit {

struct RedisUrl {
  std::string user;
  std::string password;
  std::string host;
  int port = 6379;
  int database = 0;
};

// `redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]`, or the same with `valkey://`.
RedisUrl parse_redis_url(std::string_view text);

class Redis {
 public:
  using Words = std::vector<std::string>;

  // `timeout` bounds the connecting, and each command from its first byte to its reply's last.
  Redis(RedisUrl url, std::chrono::milliseconds timeout);

  // Each sends a command and expects one kind of reply.
  void expect(const Words& command, std::string_view status);
  std::string string(const Words& command);
  std::vector<std::string> strings(const Words& command);
  std::vector<int64_t> integers(const Words& command);

  [[noreturn]] void fail(const std::string& what) const;
  [[nodiscard]] std::string name() const;  // HOST:PORT

 private:
  using Reply = std::unique_ptr<redisReply, void (*)(void*)>;
  Reply run(const Words& command);
  void check(const redisReply& reply, int type, const Words& command) const;

  RedisUrl url_;
  std::chrono::milliseconds timeout_;
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_;
};

}  // namespace gemmjit
